// Small helpers over the CUDA runtime.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>

namespace sampan::cuda {

/// Throws kit::OutOfMemory, or an error that says what failed and what to do. `action` completes "could not ...".
void check(cudaError_t status, const char* action);

/// Makes a card current for this thread, and afterwards gives back to the caller whatever was current before. Meanwhile
/// the thread's capture mode is relaxed, so that allocating does not spoil a global capture on another thread.
class OnCard {
 public:
  explicit OnCard(int card) noexcept;
  ~OnCard();
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;

 private:
  CUcontext previous_ = nullptr;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// A call that waits for the whole card, such as cudaFree, spoils any capture under way. Both hold this lock.
std::unique_lock<std::mutex> exclude_captures();

/// Owns a handle of one of NVIDIA's libraries.
template <class Handle, auto destroy>
class Owned {
 public:
  Owned() = default;
  ~Owned() { reset(); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  void reset() {
    if (handle_ != nullptr) destroy(handle_);
    handle_ = nullptr;
  }
  Handle* receiver() { return &handle_; }
  operator Handle() const { return handle_; }

 private:
  Handle handle_ = nullptr;
};

/// Where a stream's launches go at the moment: to the stream itself, or into a capture.
struct Destination {
  int card;
  cudaStream_t stream;
};

}  // namespace sampan::cuda
