#include <cublasLt.h>

#include "nvidia/late.h"
#include "nvidia/libraries.h"
#include "sampan/plugin_kit.h"

namespace sampan::cuda {
namespace {

constexpr size_t max_product_workspace = size_t{32} << 20;  // what Hopper's algorithms want

void check_blas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string cause =
      std::string("cuBLASLt could not ") + action + " (" + LATE(cublasLtGetStatusString)(status) + ")";
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw kit::OutOfMemory(cause);
  throw std::runtime_error(cause + "; SAMPAN_CUDA_LIBRARIES=never does without it");
}

/// False if cuBLASLt does not support the problem. Any other failure is an error.
bool is_served(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_blas(status, action);
  return true;
}

cudaDataType_t blas_type(Element element) {
  return element == Element::float32 ? CUDA_R_32F : element == Element::float16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// Each attribute has a type of its own in cublasLt.h, whose size the library checks.
template <class T, class Setter, class Handle, class Attribute>
void set(Setter setter, const Handle& handle, Attribute attribute, std::type_identity_t<T> value) {
  check_blas(setter(handle, attribute, static_cast<const void*>(&value), sizeof(T)), "describe a product");
}

struct Layout : Owned<cublasLtMatrixLayout_t, LATE(cublasLtMatrixLayoutDestroy)> {
  Layout(const Matrix& matrix, int batch) {
    check_blas(LATE(cublasLtMatrixLayoutCreate)(receiver(), blas_type(matrix.element), matrix.rows, matrix.columns,
                                                matrix.leading),
               "describe a matrix");
    if (batch == 1) return;
    set<int32_t>(LATE(cublasLtMatrixLayoutSetAttribute), *this, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
    set<int64_t>(LATE(cublasLtMatrixLayoutSetAttribute), *this, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                 matrix.batch_step);
  }
};

class Matmul final : public LibraryCall {
 public:
  Matmul(cublasLtHandle_t handle, const Destination& destination, const Gemm& gemm)
      : handle_(handle),
        destination_(destination),
        gemm_(gemm),
        a_(gemm.a, gemm.batch),
        b_(gemm.b, gemm.batch),
        d_(gemm.d, gemm.batch) {
    check_blas(LATE(cublasLtMatmulDescCreate)(product_.receiver(), CUBLAS_COMPUTE_32F, CUDA_R_32F),
               "describe a product");
    describe<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, gemm.transposes_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    describe<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, gemm.transposes_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (!gemm.adds_bias) return;
    describe<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    // The heuristics do not read through this pointer, but take the bias's alignment from it.
    describe<uintptr_t>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, library_alignment);
  }

  bool choose_algorithm() {
    Owned<cublasLtMatmulPreference_t, LATE(cublasLtMatmulPreferenceDestroy)> wishes;
    check_blas(LATE(cublasLtMatmulPreferenceCreate)(wishes.receiver()), "describe a product");
    const auto setter = LATE(cublasLtMatmulPreferenceSetAttribute);
    set<uint64_t>(setter, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_product_workspace);
    // The parts of a split sum stay in float32, and no operand is cut to TF32.
    set<uint32_t>(setter, wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    set<uint64_t>(setter, wishes, CUBLASLT_MATMUL_PREF_IMPL_MASK, ~CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32);
    set<uint32_t>(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, gemm_.a.alignment);
    set<uint32_t>(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, gemm_.b.alignment);
    set<uint32_t>(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, gemm_.d.alignment);
    set<uint32_t>(setter, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, gemm_.d.alignment);
    int found = 0;
    const cublasStatus_t status =
        LATE(cublasLtMatmulAlgoGetHeuristic)(handle_, product_, a_, b_, d_, d_, wishes, 1, &choice_, &found);
    return is_served(status, "plan a product") && found > 0 && choice_.state == CUBLAS_STATUS_SUCCESS;
  }

  size_t workspace_bytes() const override { return choice_.workspaceSize; }

  bool launch(const LibraryAddresses& at) override {
    const OnCard current(destination_.card);
    if (gemm_.adds_bias) describe<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at.bias);
    const float beta = gemm_.adds_c ? 1 : 0;
    const cublasStatus_t status =
        LATE(cublasLtMatmul)(handle_, product_, &gemm_.alpha, at.y, a_, at.x, b_, &beta, gemm_.adds_c ? at.c : at.out,
                             d_, at.out, d_, &choice_.algo, at.workspace, choice_.workspaceSize, destination_.stream);
    return is_served(status, "multiply");
  }

 private:
  template <class T>
  void describe(cublasLtMatmulDescAttributes_t attribute, std::type_identity_t<T> value) {
    set<T>(LATE(cublasLtMatmulDescSetAttribute), product_, attribute, value);
  }

  cublasLtHandle_t handle_;
  const Destination& destination_;
  Gemm gemm_;
  Layout a_, b_, d_;
  Owned<cublasLtMatmulDesc_t, LATE(cublasLtMatmulDescDestroy)> product_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

class CublasLt final : public Library<Gemm> {
 public:
  explicit CublasLt(const Destination& destination) : destination_(destination) {
    check_blas(LATE(cublasLtCreate)(handle_.receiver()), "start");
  }

  std::unique_ptr<LibraryCall> prepare(const Gemm& gemm) override {
    auto call = std::make_unique<Matmul>(handle_, destination_, gemm);
    return call->choose_algorithm() ? std::move(call) : nullptr;
  }

 private:
  const Destination& destination_;
  Owned<cublasLtHandle_t, LATE(cublasLtDestroy)> handle_;
};

}  // namespace

std::unique_ptr<Library<Gemm>> open_cublas_lt(const Destination& destination) {
  return std::make_unique<CublasLt>(destination);
}

}  // namespace sampan::cuda
