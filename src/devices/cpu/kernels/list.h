// The one list of kernels: result, name and parameters. Including it makes the members of `Kernels`, each instruction
// set's declarations, and its table. kernels.h has the terms that hold for all.

/// out[i * out_step] = alpha * (row i of `matrix`) . `vector`, for float32 or float64 and contiguous rows.
SAMPAN_KERNEL(void, matrix_vector, DType, int64_t rows, int64_t depth, Matrix matrix, const void* vector, double alpha,
              void* out, int64_t out_step)
/// A float32 Gemm of up to four columns, vectorised along the depth. B holds one column after another, with no gaps.
SAMPAN_KERNEL(void, narrow_gemm, const Gemm&)
SAMPAN_KERNEL(void, depthwise, const Depthwise&)
SAMPAN_KERNEL(void, winograd_input, const WinogradBlock&, int64_t top_pad, int64_t left_pad)
/// Writes the channels from `first` to `end`, at least a vector of them. For each tile, bit `y * size + x` of
/// `unsound` says that this pixel's sums are not finite, or are lost in the rounding errors of far larger ones beside
/// them.
SAMPAN_KERNEL(void, winograd_output, const WinogradBlock&, int64_t first, int64_t end, const Epilogue&,
              const Image& residual, std::uint16_t* unsound)
SAMPAN_KERNEL(void, max_pool, const RowResampling<Span>&)
SAMPAN_KERNEL(void, average_pool, const RowResampling<Span>&)
SAMPAN_KERNEL(void, resize, const RowResampling<Blend>&)
SAMPAN_KERNEL(void, mix, const Mixing&)
SAMPAN_KERNEL(void, mix_line, const LineMixing&)
SAMPAN_KERNEL(void, lstm_step, const CellStep&)
SAMPAN_KERNEL(void, gru_step, const CellStep&)
/// For a GRU that resets first: writes the state that its candidate's product takes, and then makes the step.
SAMPAN_KERNEL(void, gru_reset, const CellStep&, float* out)
SAMPAN_KERNEL(void, gru_step_after_reset, const CellStep&)

/// These two return whether they have the function, which is all that they do when there are no rows.
SAMPAN_KERNEL(bool, unary, const Activation&, const Rows&)
/// float32 or float64. The operands' column steps are 0 or 1. It may work in place.
SAMPAN_KERNEL(bool, binary, ir::BinaryFunction, DType, Matrix x, Matrix y, Plane out)
/// The other functions and dtypes. Each gives null if it has no loop; most are for bytes, int32, int64 and the two wide
/// floats, and a cast from any other integer goes to int32.
SAMPAN_KERNEL(Loop, unary_loop, ir::UnaryFunction, DType)
SAMPAN_KERNEL(Loop, binary_loop, ir::BinaryFunction, DType)
SAMPAN_KERNEL(Loop, cast_loop, DType from, DType to)
/// This one writes a single element for each line, which is not empty.
SAMPAN_KERNEL(Loop, folding_loop, ir::Reduction, DType)
SAMPAN_KERNEL(Loop, select_loop, int64_t element_size)
/// For elements of 1, 2, 4 or 8 bytes.
SAMPAN_KERNEL(void, copy, int64_t element_size, Matrix from, Plane out)
/// Between float32 and bfloat16 or float16. The column step is 1.
SAMPAN_KERNEL(void, convert, DType from_dtype, DType to_dtype, Matrix from, Plane out)

/// These two may work in place.
SAMPAN_KERNEL(void, softmax, const Rows&)
SAMPAN_KERNEL(void, log_softmax, const Rows&)
/// Takes further logits into the peak of each row. `Rows::out` is not used.
SAMPAN_KERNEL(void, track_peaks, const Rows&, int64_t first_column, Peak*)
SAMPAN_KERNEL(void, layer_norm, const Rows&, const float* gain, const float* bias, float epsilon)
/// Reduces each row to one number, then multiplies by `factor`. A mean is a sum here.
SAMPAN_KERNEL(void, reduce_along_rows, ir::Reduction, const Rows&, float factor)
/// The same for each column; the results are contiguous.
SAMPAN_KERNEL(void, reduce_across_rows, ir::Reduction, const Rows&, float factor)
/// These two are for 4 and 8 bytes. Running sums down at most `most_accumulated_columns`, with a column step of 1.
SAMPAN_KERNEL(void, accumulate, DType, Matrix from, Plane out)
/// out[i] = start + i * step, from `begin` up to `end`.
SAMPAN_KERNEL(void, count_off, DType, const void* start, const void* step, int32_t begin, int32_t end, void* out)

#undef SAMPAN_KERNEL
