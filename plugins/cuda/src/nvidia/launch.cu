#include "nvidia/launch.h"

namespace sampan::cuda {
namespace {

struct ThreadBlock {
  template <class T>
  struct Local {
    T value;
    SAMPAN_INLINE T& operator[](int) { return value; }
  };

  SAMPAN_INLINE int index() const { return static_cast<int>(blockIdx.x); }

  template <class Phase>
  SAMPAN_INLINE void last(Phase phase) const {
    const auto thread = static_cast<int>(threadIdx.x);
    __builtin_assume(thread >= 0 && thread < block_size);
    phase(thread);
  }

  template <class Phase>
  SAMPAN_INLINE void each(Phase phase) const {
    last(phase);
    __syncthreads();
  }
};

// As a grid constant, the parameter is read where it lies, although its links are indexed at run time.
template <class Parameters>
__global__ void __launch_bounds__(block_size) entry(const __grid_constant__ Parameters parameters) {
  static_assert(std::is_trivially_copyable_v<Parameters> && sizeof(Parameters) <= 4096);
  static_assert(sizeof(typename Parameters::Shared) <= 48 << 10);
  __shared__ typename Parameters::Shared shared;
  parameters.run(ThreadBlock{}, shared);
}

}  // namespace

cudaError_t launch_kernel(const Kernel& kernel, cudaStream_t stream) {
  return std::visit(
      [&]<class Parameters>(const Parameters& parameters) {
        void* arguments[] = {const_cast<Parameters*>(&parameters)};
        return cudaLaunchKernel(entry<Parameters>, dim3(parameters.blocks()), dim3(block_size), arguments, 0, stream);
      },
      kernel);
}

int oldest_compute_capability() {
  constexpr int built[] = {__CUDA_ARCH_LIST__};  // ascending
  return built[0] / 10;
}

cudaError_t check_kernels_fit_card() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, entry<Pointwise<Count>>);
}

}  // namespace sampan::cuda
