#pragma once

#include <stdexcept>

namespace sampan {

/// The base of everything that Sampan throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A model file is missing, damaged or inconsistent.
class ModelError : public Error {
 public:
  using Error::Error;
};

/// The model is sound, but uses something that Sampan does not implement.
class UnsupportedError : public ModelError {
 public:
  using ModelError::ModelError;
};

/// The inputs or options of a call do not fit the model. The model stays usable.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A device is unknown, unavailable or out of memory.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The caller stopped the run. The model stays usable.
class CancelledError : public Error {
 public:
  using Error::Error;
};

/// An op was given operands or attributes that do not fit. Loading reports it as a ModelError and running as an
/// InputError, so only code that builds graphs meets it.
class OperandError : public Error {
 public:
  using Error::Error;
};

/// An op was given an element type that it does not take.
class DTypeError : public OperandError {
 public:
  using OperandError::OperandError;
};

}  // namespace sampan
