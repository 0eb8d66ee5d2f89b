#include "api/c/status.h"

namespace sampan {
namespace {

thread_local std::string last_error_text;
thread_local const char* last_error = "";

SampanStatus failed(SampanStatus status, const char* message) noexcept {
  try {
    last_error = last_error_text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

}  // namespace

SampanStatus as_status(FunctionRef<void()> work) noexcept {
  try {
    work();
    return SAMPAN_OK;
  } catch (const UnsupportedError& error) {
    return failed(SAMPAN_UNSUPPORTED_ERROR, error.what());
  } catch (const ModelError& error) {
    return failed(SAMPAN_MODEL_ERROR, error.what());
  } catch (const InputError& error) {
    return failed(SAMPAN_INPUT_ERROR, error.what());
  } catch (const OperandError& error) {
    return failed(SAMPAN_INPUT_ERROR, error.what());
  } catch (const DeviceError& error) {
    return failed(SAMPAN_DEVICE_ERROR, error.what());
  } catch (const CancelledError& error) {
    return failed(SAMPAN_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return failed(SAMPAN_DEVICE_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return failed(SAMPAN_OTHER_ERROR, error.what());
  } catch (...) {
    return failed(SAMPAN_OTHER_ERROR, "an unknown exception was thrown");
  }
}

}  // namespace sampan

const char* sampan_last_error() { return sampan::last_error; }
