#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kernel.h"

namespace sampan::cuda {

cudaError_t launch_kernel(const Kernel& kernel, cudaStream_t stream);

/// Of those that the kernels were compiled for, as in 75.
int oldest_compute_capability();

/// Fails if the current card can run none of the code that the kernels were compiled to.
cudaError_t check_kernels_fit_card();

}  // namespace sampan::cuda
