// cuDNN's one-call convolution. Its graph interface could fuse some endings, but compiles kernels for each new shape.
#include <cudnn.h>

#include "nvidia/late.h"
#include "nvidia/libraries.h"
#include "sampan/plugin_kit.h"

namespace sampan::cuda {
namespace {

constexpr size_t max_convolution_workspace = size_t{256} << 20;  // some kernels transpose the images into it

void check_dnn(cudnnStatus_t status, const char* action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string cause = std::string("cuDNN could not ") + action + " (" + LATE(cudnnGetErrorString)(status) + ")";
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw kit::OutOfMemory(cause);
  throw std::runtime_error(cause + "; SAMPAN_CUDA_LIBRARIES=never does without it");
}

/// False if cuDNN does not support the problem. Any other failure is an error.
bool is_served(cudnnStatus_t status, const char* action) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check_dnn(status, action);
  return true;
}

cudnnDataType_t dnn_type(Element element) {
  return element == Element::float32   ? CUDNN_DATA_FLOAT
         : element == Element::float16 ? CUDNN_DATA_HALF
                                       : CUDNN_DATA_BFLOAT16;
}

class Forward final : public LibraryCall {
 public:
  Forward(cudnnHandle_t handle, const Destination& destination) : handle_(handle), destination_(destination) {
    check_dnn(LATE(cudnnCreateTensorDescriptor)(x_.receiver()), "describe a tensor");
    check_dnn(LATE(cudnnCreateTensorDescriptor)(out_.receiver()), "describe a tensor");
    check_dnn(LATE(cudnnCreateFilterDescriptor)(weights_.receiver()), "describe a filter");
    check_dnn(LATE(cudnnCreateConvolutionDescriptor)(window_.receiver()), "describe a convolution");
  }

  /// Sizes are given in the order N, C, H, W, whatever the layout.
  bool describe(const Convolution& c) {
    const cudnnDataType_t type = dnn_type(c.element);
    const cudnnStatus_t statuses[] = {
        LATE(cudnnSetTensor4dDescriptor)(x_, CUDNN_TENSOR_NHWC, type, c.images, c.channels, c.down.input,
                                         c.across.input),
        LATE(cudnnSetTensor4dDescriptor)(out_, CUDNN_TENSOR_NHWC, type, c.images, c.filters, c.down.output,
                                         c.across.output),
        LATE(cudnnSetFilter4dDescriptor)(weights_, type, CUDNN_TENSOR_NHWC, c.filters, c.channels, c.down.taps,
                                         c.across.taps),
        LATE(cudnnSetConvolution2dDescriptor)(window_, c.down.pad, c.across.pad, c.down.stride, c.across.stride,
                                              c.down.dilation, c.across.dilation, CUDNN_CROSS_CORRELATION,
                                              CUDNN_DATA_FLOAT),
        // The default would let float32 be cut to TF32.
        LATE(cudnnSetConvolutionMathType)(window_,
                                          c.element == Element::float32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH)};
    return std::ranges::all_of(statuses,
                               [](cudnnStatus_t status) { return is_served(status, "describe a convolution"); });
  }

  /// These two are the algorithms for NHWC filters, and both are deterministic. Within one, cuDNN picks the kernel.
  bool choose_algorithm() {
    for (const auto algorithm :
         {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM}) {
      algorithm_ = algorithm;
      const cudnnStatus_t status = LATE(cudnnGetConvolutionForwardWorkspaceSize)(handle_, x_, weights_, window_, out_,
                                                                                 algorithm, &workspace_bytes_);
      if (is_served(status, "plan a convolution") && workspace_bytes_ <= max_convolution_workspace) return true;
    }
    return false;
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  bool launch(const LibraryAddresses& at) override {
    const OnCard current(destination_.card);
    const float one = 1;
    const float zero = 0;
    check_dnn(LATE(cudnnSetStream)(handle_, destination_.stream), "take a stream");
    const cudnnStatus_t status =
        LATE(cudnnConvolutionForward)(handle_, &one, x_, at.x, weights_, at.y, window_, algorithm_, at.workspace,
                                      workspace_bytes_, &zero, out_, at.out);
    return is_served(status, "convolve");
  }

 private:
  cudnnHandle_t handle_;
  const Destination& destination_;
  Owned<cudnnTensorDescriptor_t, LATE(cudnnDestroyTensorDescriptor)> x_, out_;
  Owned<cudnnFilterDescriptor_t, LATE(cudnnDestroyFilterDescriptor)> weights_;
  Owned<cudnnConvolutionDescriptor_t, LATE(cudnnDestroyConvolutionDescriptor)> window_;
  cudnnConvolutionFwdAlgo_t algorithm_{};
  size_t workspace_bytes_ = 0;
};

class Cudnn final : public Library<Convolution> {
 public:
  explicit Cudnn(const Destination& destination) : destination_(destination) {
    check_dnn(LATE(cudnnCreate)(handle_.receiver()), "start");
  }

  std::unique_ptr<LibraryCall> prepare(const Convolution& convolution) override {
    auto call = std::make_unique<Forward>(handle_, destination_);
    return call->describe(convolution) && call->choose_algorithm() ? std::move(call) : nullptr;
  }

 private:
  const Destination& destination_;
  Owned<cudnnHandle_t, LATE(cudnnDestroy)> handle_;
};

}  // namespace

std::unique_ptr<Library<Convolution>> open_cudnn(const Destination& destination) {
  return std::make_unique<Cudnn>(destination);
}

}  // namespace sampan::cuda
