#include "nvidia/runtime.h"

#include <string>

#include "sampan/plugin_kit.h"

namespace sampan::cuda {
namespace {

std::string advice(cudaError_t status) {
  const std::string toolkit = "CUDA " + std::to_string(CUDART_VERSION / 1000);
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorSystemDriverMismatch:
      return "install an NVIDIA driver for " + toolkit +
             " or later (in a container, pass the GPU in), or use device \"cpu\"";
    case cudaErrorNoDevice:
      return "check that `nvidia-smi` lists a card and that CUDA_VISIBLE_DEVICES does not hide it, or use device "
             "\"cpu\"";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion: return "install the plug-in again with CUDAARCHS=native, on this machine";
    case cudaErrorInitializationError: return "CUDA does not survive a fork, so start workers with \"spawn\"";
    case cudaErrorDevicesUnavailable:
      return "another process holds the card; wait for it, or pick another with \"cuda:N\"";
    default: return "check the card with `nvidia-smi`, and start the process again";
  }
}

/// Through the runtime, so that the plug-in loads without a driver and can say that it is missing.
template <class Function>
Function* driver_function(const char* name) {
  constexpr unsigned since_version = 12000;
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, since_version, cudaEnableDefault, nullptr);
  return reinterpret_cast<Function*>(function);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string cause = std::string("could not ") + action + " (" + cudaGetErrorString(status) + ")";
  if (status == cudaErrorMemoryAllocation) throw kit::OutOfMemory(cause);
  throw std::runtime_error(cause + "; " + advice(status));
}

// Going back with cudaSetDevice would create a context on card 0 for a thread that had none.
OnCard::OnCard(int card) noexcept {
  static auto* const get_current = driver_function<CUresult(CUcontext*)>("cuCtxGetCurrent");
  if (get_current != nullptr) get_current(&previous_);
  cudaSetDevice(card);  // it succeeded when the card was opened; if it fails now, so will the next call
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

OnCard::~OnCard() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  static auto* const set_current = driver_function<CUresult(CUcontext)>("cuCtxSetCurrent");
  if (set_current != nullptr) set_current(previous_);
}

std::unique_lock<std::mutex> exclude_captures() {
  static auto* const mutex = new std::mutex;  // a model may be freed after static objects are
  return std::unique_lock(*mutex);
}

}  // namespace sampan::cuda
