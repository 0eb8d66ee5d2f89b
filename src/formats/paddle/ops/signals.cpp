// Noise, Fourier transforms, and what models do with the complex numbers that those give.
#include <algorithm>

#include "formats/paddle/call.h"
#include "formats/split.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/fourier.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/search.h"
#include "ops/sizes.h"
#include "ops/transpose.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Value uniform_between(const Call& op, DType dtype, std::string_view low, std::string_view high) {
  const Value least = op.scalar(low, DType::float64, -1);
  return random_uniform(op.size_list("shape"), dtype, least, op.scalar(high, DType::float64, 1));
}

Value lower_uniform(const Call& op) {
  op.refuse({"diag_num"});
  return uniform_between(op, op.dtype("dtype").value_or(DType::float32), "min", "max");
}

Value lower_gaussian(const Call& op) {
  return random_normal(op.size_list("shape"), op.dtype("dtype").value_or(DType::float32), op.real("mean", 0),
                       op.real("std", 1));
}

Value lower_random_integers(const Call& op) {
  require(op.integer("low") < op.integer("high"), "low must be below high");
  const Value whole = unary(UnaryFunction::floor, uniform_between(op, DType::float64, "low", "high"));
  return cast(whole, op.dtype("dtype").value_or(DType::int64));
}

Value lower_random_permutation(const Call& op) {
  const Value keys = random_normal(integers(op.graph(), {op.integer("n")}), DType::float64, 0, 1);
  return cast(sort(keys, 0).positions, op.dtype("dtype").value_or(DType::int64));
}

Value lower_multinomial(const Call& op) {
  return multinomial(op.x(), op.scalar("num_samples", DType::int64, 1),
                     op.flag("replacement") ? Replacement::with : Replacement::without);
}

Results complex_result(Value z) {
  Results results(z);
  results.is_complex = true;
  return results;
}

/// The axes to transform, given the complex numbers.
Axes transformed_axes(const Call& op, Value z) {
  Axes axes = op.axes("axes");
  require(!axes.empty(), "there are no axes to transform");
  for (int& axis : axes) axis = normalize_axis(axis, z.rank() - 1);
  return axes;
}

/// Transforms `axes` of `z`, and scales the result as the op says.
Value transformed(const Call& op, Value z, const Axes& axes) {
  const bool is_forward = op.flag("forward", true);
  for (const int axis : axes) z = emit(Fourier{axis, !is_forward}, {z});
  const std::string_view scaled = op.choice("normalization", {"backward", "forward", "ortho"});
  if (scaled == (is_forward ? "backward" : "forward")) return z;
  const Value count = cast(count_along(z, axes), z.dtype());
  return z / (scaled == "ortho" ? sqrt(count) : count);
}

Results lower_real_to_complex(const Call& op) {
  const Value z = as_complex(op.x());
  const Axes axes = transformed_axes(op, z);
  const Value spectrum = transformed(op, z, axes);
  return complex_result(op.flag("onesided") ? half_spectrum(spectrum, axes.back()) : spectrum);
}

Value lower_complex_to_real(const Call& op) {
  const Axes axes = transformed_axes(op, op.x());
  Value z = op.x();
  for (const int axis : std::span(axes).first(axes.size() - 1)) z = transformed(op, z, {axis});
  Measure measure(op.graph());
  const int64_t given = op.integer("last_dim_size", 0);
  const Value length = measure.list({given > 0 ? Size(given) : (measure(z)[axes.back()] - 1) * 2});
  return real_part(transformed(op, whole_spectrum(z, axes.back(), length), {axes.back()}));
}

/// [..., length, frames] along the last axis, or [frames, length, ...] along the first.
Value lower_frame(const Call& op) {
  const int64_t axis = op.integer("axis", -1);
  require(axis == 0 || axis == -1, "axis must be 0 or -1, not ", axis);
  const Value length = op.scalar("frame_length", DType::int64);
  const Value cut = frames(op.x(), normalize_axis(axis, op.x().rank()), length, op.scalar("hop_length", DType::int64));
  return axis == 0 ? cut : swap_axes(cut, -1, -2);
}

/// From [batch, samples] to [batch, frequencies, frames].
Results lower_stft(const Call& op) {
  require(op.x().rank() == 2, "the signal must be a matrix, not ", op.x().shape());
  const Value length = op.scalar("n_fft", DType::int64);
  const Value cut = frames(op.x(), 1, length, op.scalar("hop_length", DType::int64)) * op.input("Window");
  Value spectrum = emit(Fourier{2}, {as_complex(cut)});
  if (op.flag("normalized")) spectrum = spectrum / sqrt(cast(length, cut.dtype()));
  return complex_result(swap_axes(op.flag("onesided") ? half_spectrum(spectrum, 2) : spectrum, 1, 2));
}

Results lower_complex_product(const Call& op) {
  require<UnsupportedError>(op.integer("axis", -1) == -1, "complex operands take no axis");
  const Value x = op.x();
  const Value y = op.input("Y");
  const Value real = real_part(x) * real_part(y) - imaginary_part(x) * imaginary_part(y);
  return complex_result(stack({real, real_part(x) * imaginary_part(y) + imaginary_part(x) * real_part(y)}, -1));
}

}  // namespace

OpMappings signal_ops() {
  return {
      // The seed of the run counts, and not those of its ops.
      {"uniform_random", "uniform", "shape|ShapeTensor|ShapeTensorList min max -> Out", lower_uniform},
      {"gaussian_random", "gaussian", "shape|ShapeTensor|ShapeTensorList -> Out", lower_gaussian},
      {"randint", "randint", "shape|ShapeTensor|ShapeTensorList -> Out", lower_random_integers},
      {"randperm", "randperm", "-> Out", lower_random_permutation},
      {"bernoulli", "bernoulli", "X -> Out", [](const Call& op) { return cast(bernoulli(op.x()), op.x().dtype()); }},
      {"multinomial", "multinomial", "X num_samples -> Out", lower_multinomial},
      {"frame", "frame", "X -> Out", lower_frame},
      {"stft", "stft", "X Window -> Out", lower_stft},
      {"fft_r2c", "fft_r2c", "X -> Out", lower_real_to_complex},
      {"as_complex", "as_complex", "X -> Out",
       [](const Call& op) {
         require(op.x().dim(-1) == 2, "the last axis of ", op.x().shape(), " must have size 2");
         return complex_result(op.x());
       }},
      {"complex", "complex", "X Y -> Out",
       [](const Call& op) { return complex_result(stack({op.x(), op.input("Y")}, -1)); }},
  };
}

OpMappings complex_ops() {
  return {
      {"fft_c2c", "fft_c2c", "X -> Out",
       [](const Call& op) { return complex_result(transformed(op, op.x(), transformed_axes(op, op.x()))); }},
      {"fft_c2r", "fft_c2r", "X -> Out", lower_complex_to_real},
      {"real", "real", "X -> Out", [](const Call& op) { return real_part(op.x()); }},
      {"imag", "imag", "X -> Out", [](const Call& op) { return imaginary_part(op.x()); }},
      {"as_real", "as_real", "X -> Out", [](const Call& op) { return op.x(); }},
      {"conj", "conj", "X -> Out", [](const Call& op) { return complex_result(conjugate(op.x())); }},
      {"shape", "shape", "Input -> Out", [](const Call& op) { return shape_of(real_part(op.x()), DType::int32); }},
      {"", "shape64", "Input -> Out", [](const Call& op) { return shape_of(real_part(op.x())); }},
      {"abs", "abs", "X -> Out",
       [](const Call& op) { return sqrt(reduce(Reduction::sum, op.x() * op.x(), {-1}, ReducedAxes::dropped)); }},
      {"angle", "angle", "X -> Out",
       [](const Call& op) { return binary(BinaryFunction::atan2, imaginary_part(op.x()), real_part(op.x())); }},
      {"elementwise_mul", "multiply", "X Y -> Out", lower_complex_product},
  };
}

bool treats_parts_alike(std::string_view type) {
  static const std::vector<std::string_view> types = formats::split(
      "add assign concat elementwise_add elementwise_sub flatten flatten_contiguous_range flip gather index_select "
      "mean reduce_mean reduce_sum reshape reshape2 roll slice split split_with_num squeeze squeeze2 stack "
      "strided_slice subtract sum tile transpose transpose2 unsqueeze unsqueeze2",
      ' ');
  return std::ranges::count(types, type) > 0;
}

}  // namespace sampan::formats::paddle
