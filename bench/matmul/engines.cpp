// Each engine at its best: set-up and packing are untimed, strides replace copies, and results go to a given buffer.
#include <cblas.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "problem.h"

namespace bench {

using sampan::DType;
using sampan::Shape;

Call prepare_sampan(const Problem& p, Data& data, int threads) {
  const auto shape = [&](int64_t rows, int64_t columns, bool interleaved) {
    return interleaved ? Shape{p.batch, rows, p.heads * columns} : Shape{p.batch, p.heads, rows, columns};
  };
  const int64_t y_rows = p.transpose_y ? p.n : p.k;
  const int64_t y_columns = p.transpose_y ? p.k : p.n;
  std::vector inputs{
      data.x.reshaped(shape(p.m, p.k, p.heads_inside)),
      data.y.reshaped(p.has_one_y() ? Shape{y_rows, y_columns} : shape(y_rows, y_columns, p.heads_inside))};
  sampan::OpAttributes attributes{{"transpose_Y", p.transpose_y}, {"force_fp32_output", data.x.dtype() == DType::int8}};
  const auto fuse = [&](const std::string& side, const Shape& reshape) {
    attributes["fused_reshape_" + side] = reshape;
    attributes["fused_transpose_" + side] = Shape{0, 2, 1, 3};
  };
  if (p.heads_inside) fuse("X", {0, 0, p.heads, -1}), fuse("Y", {0, 0, p.heads, -1});
  if (p.heads_outside) fuse("Out", {0, 0, -1});

  sampan::Graph graph;
  const sampan::Variable x = graph.input("x", inputs[0].dtype(), inputs[0].shape());
  const sampan::Variable y =
      p.y_is_stored ? graph.constant(inputs[1]) : graph.input("y", inputs[1].dtype(), inputs[1].shape());
  if (p.y_is_stored) inputs.pop_back();
  graph.output(graph.add_paddle_op("matmul", {{"X", {x}}, {"Y", {y}}}, attributes)[0]);
  std::vector outputs{data.out.reshaped(shape(p.m, p.n, p.heads_outside))};
  return [model = graph.compile({.threads = threads}), inputs, outputs]() mutable { model.run_into(inputs, outputs); };
}

/// Its thread count comes from OMP_NUM_THREADS.
Call prepare_onednn(const Problem& p, Data& data, int) {
  using dnnl::memory;
  const auto describe = [](const sampan::Tensor& tensor, memory::dims dims, Problem::Strides given) {
    memory::dims strides(given.begin(), given.end());
    // It has faster paths for fewer axes.
    for (size_t axis = 2; axis-- > 0;) {
      if (dims[axis] > 0) continue;
      dims.erase(dims.begin() + static_cast<int>(axis));
      strides.erase(strides.begin() + static_cast<int>(axis));
    }
    using Type = memory::data_type;
    const DType d = tensor.dtype();
    return memory::desc(dims,
                        d == DType::int8       ? Type::s8
                        : d == DType::bfloat16 ? Type::bf16
                        : d == DType::float32  ? Type::f32
                                               : Type::f64,
                        strides);
  };
  const int64_t batch = p.batch > 1 && !p.has_one_y() ? p.batch : 0;
  const int64_t heads = p.heads > 1 && !p.has_one_y() ? p.heads : 0;
  const int64_t rows = p.has_one_y() ? p.batch * p.heads * p.m : p.m;
  try {
    const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    dnnl::stream stream(engine);
    const memory x(describe(data.x, {batch, heads, rows, p.k}, p.x_strides()), engine, data.x.bytes());
    memory y(describe(data.y, {batch, heads, p.k, p.n}, p.y_strides()), engine, data.y.bytes());
    const memory out(describe(data.out, {batch, heads, rows, p.n}, p.out_strides()), engine, data.out.bytes());
    const memory::desc any_y(y.get_desc().get_dims(), y.get_desc().get_data_type(), memory::format_tag::any);
    const dnnl::matmul::primitive_desc plan(engine, x.get_desc(), p.y_is_stored ? any_y : y.get_desc(), out.get_desc());
    if (p.y_is_stored) {
      memory packed(plan.weights_desc(), engine);
      dnnl::reorder(y, packed).execute(stream, y, packed);
      y = packed;
    }
    const std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, y}, {DNNL_ARG_DST, out}};
    const std::vector<dnnl_exec_arg_t> raw{
        {DNNL_ARG_SRC, x.get()}, {DNNL_ARG_WEIGHTS, y.get()}, {DNNL_ARG_DST, out.get()}};
    return [primitive = dnnl::matmul(plan), engine, stream, arguments, raw] {
      dnnl_primitive_execute(primitive.get(), stream.get(), 3, raw.data());
    };
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented) return nullptr;
    throw;
  }
}

namespace {

template <class T, auto Gemm, auto Gemv>
Call blas_call(const Problem& p, Data& data) {
  const bool merged = p.has_one_y();
  const auto rows = static_cast<blasint>(merged ? p.batch * p.heads * p.m : p.m);
  return [=, a = p.x_strides(), b = p.y_strides(), c = p.out_strides(), x = data.x.values<T>().data(),
          y = data.y.values<T>().data(), out = data.out.values<T>().data(), n = static_cast<blasint>(p.n),
          k = static_cast<blasint>(p.k)] {
    const auto ldb = static_cast<blasint>(p.transpose_y ? b[3] : b[2]);
    if (merged && rows == 1 && !p.transpose_y) return Gemv(CblasRowMajor, CblasTrans, k, n, 1, y, ldb, x, 1, 0, out, 1);
    if (merged && n == 1) return Gemv(CblasRowMajor, CblasNoTrans, rows, k, 1, x, k, y, 1, 0, out, 1);
    for (int64_t i = 0; i < (merged ? 1 : p.batch); ++i) {
      for (int64_t j = 0; j < (merged ? 1 : p.heads); ++j) {
        Gemm(CblasRowMajor, CblasNoTrans, p.transpose_y ? CblasTrans : CblasNoTrans, rows, n, k, 1,
             x + i * a[0] + j * a[1], static_cast<blasint>(a[2]), y + i * b[0] + j * b[1], ldb, 0,
             out + i * c[0] + j * c[1], static_cast<blasint>(c[2]));
      }
    }
  };
}

}  // namespace

/// OpenBLAS has no interface for packed weights.
Call prepare_openblas(const Problem& problem, Data& data, int threads) {
  openblas_set_num_threads(threads);
  if (data.x.dtype() == DType::float32) return blas_call<float, cblas_sgemm, cblas_sgemv>(problem, data);
  return data.x.dtype() == DType::float64 ? blas_call<double, cblas_dgemm, cblas_dgemv>(problem, data) : nullptr;
}

}  // namespace bench
