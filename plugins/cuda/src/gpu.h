// All that the plug-in asks of CUDA, cuBLASLt and cuDNN. nvidia/ implements it; so does the emulator that tests use.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/kernel.h"

namespace sampan::cuda {

/// A column-major matrix, or a stack of them, as cuBLASLt describes one.
struct Matrix {
  Element element;
  int64_t rows, columns;
  int64_t leading;  ///< the step from column to column
  int64_t batch_step;
  uint32_t alignment;  ///< in bytes, of each matrix of the stack
};

/// d = alpha op(a) op(b) + c + bias, summed in float32. The bias has d's type and an entry for each of its rows.
struct Gemm {
  Matrix a, b, d;  ///< c lies like d
  bool transposes_a, transposes_b;
  int batch;
  float alpha;
  bool adds_c, adds_bias;
};

/// A cross-correlation of dense NHWC images with dense KRSC weights, summed in float32.
struct Convolution {
  struct Axis {
    int input, output, taps, stride, dilation, pad;
  };
  Element element;
  int images, channels, filters;
  Axis down, across;
};

/// Of the bias, the workspace and the operands of a convolution.
constexpr uint32_t library_alignment = 16;

struct LibraryAddresses {
  const void *x, *y;  ///< a product's b and a; a convolution's images and weights
  const void *c, *bias;
  void* out;
  void* workspace;
};

/// A call whose algorithm has been chosen. It belongs to the stream that prepared it.
class LibraryCall {
 public:
  virtual ~LibraryCall() = default;
  virtual size_t workspace_bytes() const = 0;
  /// False if the library refuses these addresses, in which case it has queued nothing.
  virtual bool launch(const LibraryAddresses& addresses) = 0;
};

/// A CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

using Memory = std::shared_ptr<std::byte>;

/// A queue of work for one thread at a time. Nothing but `wait` waits.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void launch(const Kernel& kernel) = 0;
  virtual void wait() = 0;

  /// These time nothing. Null if the library does not support the problem.
  virtual std::unique_ptr<LibraryCall> prepare(const Gemm& gemm) = 0;
  virtual std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) = 0;

  /// Keeps what `launches` launches instead of running it. Null if the recording was spoilt.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& launches) = 0;
  /// Runs what `launches` launches and waits for it.
  virtual double seconds_for(const std::function<void()>& launches) = 0;
};

/// Any number of threads may use it.
class Gpu {
 public:
  virtual ~Gpu() = default;
  virtual int32_t dlpack_type() const = 0;
  /// Aligned to 256 bytes. Throws kit::OutOfMemory. Our work on it must have finished when it is freed.
  virtual Memory allocate(size_t bytes) = 0;
  /// Host memory that kernels and copies can reach at the same address.
  virtual Memory allocate_pinned(size_t bytes) = 0;
  virtual std::unique_ptr<Stream> create_stream() = 0;
};

struct CardInfo {
  std::string description;
  std::string problem = {};  ///< why it cannot be used, as far as that shows without opening it
};

/// It leaves no context on any card. Throws, saying what to do, if there is none.
std::vector<CardInfo> describe_cards();
/// Throws, saying what to do, if this card cannot be used.
std::unique_ptr<Gpu> open_card(int index);

}  // namespace sampan::cuda
