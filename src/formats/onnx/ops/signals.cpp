// Noise and Fourier transforms.
#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/cast.h"
#include "ops/fourier.h"
#include "ops/random.h"
#include "ops/softmax.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

Value uniform_noise(const Call& op, Value shape, DType dtype) {
  const auto bound = [&](std::string_view name, double otherwise) {
    return scalar(op.graph(), DType::float64, op.real(name, otherwise));
  };
  return random_uniform(shape, op.dtype("dtype", dtype), bound("low", 0), bound("high", 1));
}

Value normal_noise(const Call& op, Value shape, DType dtype) {
  return random_normal(shape, op.dtype("dtype", dtype), op.real("mean", 0), op.real("scale", 1));
}

Value lower_multinomial(const Call& op) {
  const Value drawn =
      multinomial(softmax(op.x()), integers(op.graph(), {op.integer("sample_size", 1)}), Replacement::with);
  return cast(drawn, op.dtype("dtype", DType::int32));
}

/// The last axis of a signal has size 1 if it is real.
Value complex_signal(Value x) {
  require<UnsupportedError>(x.dim(-1) == 1 || x.dim(-1) == 2, "the last axis of ", x.shape(), " must have size 1 or 2");
  return x.dim(-1) == 1 ? as_complex(squeeze(x, {-1})) : x;
}

Value lower_dft(const Call& op) {
  const int axis = op.axis(op.x().rank(), op.opset() < 20 ? 1 : -2);
  const bool is_inverse = op.flag("inverse");
  const bool is_one_sided = op.flag("onesided");
  Value z = complex_signal(op.x());
  const Value length = op.has("dft_length") ? op.list("dft_length") : Value();
  if (is_inverse && is_one_sided) {
    z = whole_spectrum(z, axis, length ? length : (as_vector(length_of(z, axis)) - 1) * 2);
  } else if (length) {
    z = with_axis_length(z, axis, length);
  }
  z = emit(Fourier{axis, is_inverse}, {z});
  if (!is_inverse) return is_one_sided ? half_spectrum(z, axis) : z;
  z = z / cast(length_of(z, axis), z.dtype());
  return is_one_sided ? unsqueeze(real_part(z), -1) : z;
}

Value lower_stft(const Call& op) {
  const Value signal = op.x().rank() == 2 ? unsqueeze(op.x(), 2) : op.x();
  require(signal.rank() == 3, "the signal must have rank 2 or 3, not shape ", signal.shape());
  const Value window = op.optional_input("window");
  require(window || op.has("frame_length"), "needs a window or a frame length");
  require(!window || window.rank() == 1, "the window must be a vector");
  Value cut = frames(signal, 1, op.has("frame_length") ? op.list("frame_length") : length_of(window, 0),
                     op.input("frame_step"));
  if (window) cut = cut * unsqueeze(window, 1);
  const Value spectrum = emit(Fourier{2}, {complex_signal(cut)});
  return op.flag("onesided", true) ? half_spectrum(spectrum, 2) : spectrum;
}

}  // namespace

OpMappings signal_ops() {
  return {
      {"DFT", "input dft_length axis : axis inverse onesided", lower_dft},
      {"STFT", "signal frame_step window frame_length : onesided", lower_stft},
      // The seed of the run counts, and not those of its ops.
      {"Bernoulli", "input : dtype seed",
       [](const Call& op) { return cast(bernoulli(op.x()), op.dtype("dtype", op.x().dtype())); }},
      {"Multinomial", "input : dtype sample_size seed", lower_multinomial},
      {"RandomNormal", ": dtype mean scale seed shape",
       [](const Call& op) { return normal_noise(op, op.list("shape"), DType::float32); }},
      {"RandomNormalLike", "input : dtype mean scale seed",
       [](const Call& op) { return normal_noise(op, shape_of(op.x()), op.x().dtype()); }},
      {"RandomUniform", ": dtype high low seed shape",
       [](const Call& op) { return uniform_noise(op, op.list("shape"), DType::float32); }},
      {"RandomUniformLike", "input : dtype high low seed",
       [](const Call& op) { return uniform_noise(op, shape_of(op.x()), op.x().dtype()); }},
  };
}

}  // namespace sampan::formats::onnx
