#include "api/c/status.h"

#include <array>
#include <string_view>

namespace sampan {
namespace {

/// It needs neither an allocation, which could fail, nor a destructor, which MinGW runs too late.
thread_local std::array<char, 16384> last_error;

SampanStatus failed(SampanStatus status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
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

const char* sampan_last_error() { return sampan::last_error.data(); }
