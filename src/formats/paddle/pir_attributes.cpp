// The attributes that PIR's ops have in the newest release that we have checked.
#include <algorithm>
#include <unordered_map>

#include "base/check.h"
#include "formats/paddle/readers.h"
#include "formats/split.h"

namespace sampan::formats::paddle {
namespace {

constexpr int newest_checked_minor = 3;

/// Op types, and the attributes of each. The other supported ops have none.
constexpr std::pair<std::string_view, std::string_view> known_attributes[] = {
    {"addmm baddbmm", "alpha beta"},
    {"affine_channel", "data_layout"},
    {"affine_grid", "align_corners"},
    {"all amax amin any", "axis keepdim"},
    {"allclose isclose", "equal_nan"},
    {"anchor_generator", "anchor_sizes aspect_ratios offset stride variances"},
    {"arange empty empty_like eye full_like linspace logspace", "dtype place"},
    {"argmax argmin", "dtype flatten keepdims"},
    {"argsort", "axis descending stable"},
    {"array_pop", "index"},
    {"array_to_tensor", "axis use_stack"},
    {"assign_value", "dtype place shape values"},
    {"batch_norm sync_batch_norm", "data_format epsilon is_test momentum trainable_statistics use_global_stats"},
    {"bicubic_interp bilinear_interp interp_antialias linear_interp nearest_interp trilinear_interp",
     "align_corners align_mode data_format interp_method out_d out_h out_w scale"},
    {"bitwise_left_shift bitwise_right_shift", "is_arithmetic"},
    {"box_coder", "axis box_normalized code_type variance"},
    {"cast create_array full_with_tensor", "dtype"},
    {"celu elu", "alpha"},
    {"channel_shuffle", "data_format groups"},
    {"collect_fpn_proposals", "post_nms_topn"},
    {"conv2d conv3d depthwise_conv2d depthwise_conv2d_bias depthwise_conv3d_bias",
     "data_format dilations groups padding_algorithm paddings strides"},
    {"conv2d_transpose depthwise_conv2d_transpose",
     "data_format dilations groups output_padding padding_algorithm paddings strides"},
    {"conv3d_transpose", "data_format dilations groups output_padding output_size padding_algorithm paddings strides"},
    {"cross flip index_add index_select log_softmax roll softmax stack take_along_axis unbind", "axis"},
    {"cross_entropy_with_softmax", "axis ignore_index numeric_stable_mode soft_label use_softmax"},
    {"cumsum", "exclusive flatten reverse"},
    {"deformable_conv", "deformable_groups dilations groups im2col_step paddings strides"},
    {"dequantize_abs_max fake_dequantize_max_abs", "max_range"},
    {"dequantize_linear quantize_linear", "bit_length is_test only_observer qmax qmin quant_axis round_type"},
    {"diag", "offset padding_value"},
    {"diag_embed", "dim1 dim2 offset"},
    {"diagonal trace", "axis1 axis2 offset"},
    {"dist", "p"},
    {"distribute_fpn_proposals", "max_level min_level pixel_offset refer_level refer_scale"},
    {"dropout", "fix_seed is_test mode seed"},
    {"einsum", "equation"},
    {"embedding", "padding_idx sparse"},
    {"expand_as", "target_shape"},
    {"fake_channel_wise_dequantize_max_abs", "quant_axis quant_bits x_num_col_dims"},
    {"fake_channel_wise_quantize_abs_max", "bit_length is_test quant_axis round_type"},
    {"fake_channel_wise_quantize_dequantize_abs_max", "bit_length quant_axis round_type"},
    {"fake_quantize_abs_max fake_quantize_dequantize_abs_max", "bit_length round_type"},
    {"fake_quantize_dequantize_moving_average_abs_max fake_quantize_moving_average_abs_max",
     "bit_length is_test moving_rate round_type"},
    {"fake_quantize_range_abs_max", "bit_length is_test round_type window_size"},
    {"fc", "activation_type in_num_col_dims padding_weights"},
    {"fft_c2c", "axes forward normalization"},
    {"fft_c2r", "axes forward last_dim_size normalization"},
    {"fft_r2c", "axes forward normalization onesided"},
    {"flatten", "start_axis stop_axis"},
    {"fold", "dilations kernel_sizes output_sizes paddings strides"},
    {"frame", "axis frame_length hop_length"},
    {"frobenius_norm", "keep_dim reduce_all"},
    {"full", "dtype place shape value"},
    {"full_batch_size_like", "dtype input_dim_idx output_dim_idx place shape value"},
    {"full_int_array", "dtype place value"},
    {"gaussian", "dtype mean place seed std"},
    {"gelu", "approximate"},
    {"generate_proposals", "eta min_size nms_thresh pixel_offset post_nms_top_n pre_nms_top_n"},
    {"grid_sample", "align_corners mode padding_mode"},
    {"group_norm", "data_format epsilon groups"},
    {"hardshrink nms softshrink", "threshold"},
    {"hardsigmoid", "offset slope"},
    {"hardtanh", "t_max t_min"},
    {"increment", "value"},
    {"index_put", "accumulate"},
    {"instance_norm", "epsilon"},
    {"kthvalue", "axis k keepdim"},
    {"layer_norm", "begin_norm_axis epsilon"},
    {"leaky_relu", "negative_slope"},
    {"legacy_matmul", "alpha transpose_x transpose_y"},
    {"linear_v2", "transpose_weight"},
    {"logit", "eps"},
    {"logsumexp", "axis keepdim reduce_all"},
    {"lrn", "alpha beta data_format k n"},
    {"matmul", "transpose_x transpose_y"},
    {"matmul_with_flatten", "x_num_col_dims y_num_col_dims"},
    {"matrix_nms",
     "background_label gaussian_sigma keep_top_k nms_top_k normalized post_threshold score_threshold use_gaussian"},
    {"max mean min", "keepdim"},
    {"max_pool2d_with_index max_pool3d_with_index", "adaptive ceil_mode global_pooling kernel_size paddings strides"},
    {"maxout", "axis groups"},
    {"median", "axis keepdim mode"},
    {"mish", "lambda"},
    {"moving_average_abs_max_scale", "is_test moving_rate"},
    {"multiclass_nms3", "background_label keep_top_k nms_eta nms_threshold nms_top_k normalized score_threshold"},
    {"multinomial", "replacement"},
    {"nansum", "axis dtype keepdim"},
    {"norm", "axis epsilon is_test"},
    {"p_norm", "asvector axis epsilon keepdim porder"},
    {"pad", "paddings"},
    {"pad3d", "data_format mode pad_value"},
    {"partial_concat partial_sum", "length start_index"},
    {"pixel_shuffle", "data_format upscale_factor"},
    {"pixel_unshuffle", "data_format downscale_factor"},
    {"pool2d",
     "adaptive ceil_mode data_format exclusive global_pooling padding_algorithm paddings pooling_type strides"},
    {"pool3d",
     "adaptive ceil_mode data_format exclusive global_pooling kernel_size padding_algorithm paddings pooling_type "
     "strides"},
    {"pow", "y"},
    {"prelu", "data_format mode"},
    {"prior_box",
     "aspect_ratios clip flip max_sizes min_max_aspect_ratios_order min_sizes offset step_h step_w variances"},
    {"prod", "keepdim reduce_all"},
    {"psroi_pool", "output_channels pooled_height pooled_width spatial_scale"},
    {"put_along_axis", "axis include_self reduce"},
    {"randint", "dtype high low place"},
    {"randperm", "dtype n place"},
    {"repeat_interleave", "axis output_size repeats"},
    {"repeat_interleave_with_tensor_index", "axis output_size"},
    {"rms_norm", "epsilon normalized_shape"},
    {"rnn", "dropout_prob hidden_size input_size is_bidirec is_test mode num_layers seed"},
    {"roi_align", "aligned pooled_height pooled_width sampling_ratio spatial_scale"},
    {"roi_pool", "pooled_height pooled_width spatial_scale"},
    {"round", "decimals"},
    {"rrelu", "is_test lower upper"},
    {"scale", "bias bias_after_scale"},
    {"scatter", "overwrite"},
    {"searchsorted", "out_int32 right"},
    {"selu", "alpha scale"},
    {"sequence_mask", "out_dtype"},
    {"set_value", "axes decrease_axes none_axes shape values"},
    {"set_value_with_tensor", "axes decrease_axes none_axes"},
    {"shuffle_channel", "group"},
    {"slice", "axes decrease_axis infer_flags"},
    {"softplus", "beta threshold"},
    {"split_with_num", "num"},
    {"stanh", "scale_a scale_b"},
    {"std var", "axis correction keepdim unbiased"},
    {"stft", "hop_length n_fft normalized onesided"},
    {"strided_slice", "axes"},
    {"sum", "dtype keepdim"},
    {"temporal_shift", "data_format seg_num shift_ratio"},
    {"thresholded_relu", "threshold value"},
    {"topk", "axis largest sorted"},
    {"transpose", "perm"},
    {"tril triu", "diagonal"},
    {"unfold", "dilations kernel_sizes paddings strides"},
    {"uniform", "dtype place seed"},
    {"unique", "axis dtype is_sorted return_counts return_index return_inverse"},
    {"unique_consecutive", "axis dtype return_counts return_inverse"},
    {"unstack", "axis num"},
    {"view_shape", "dims"},
    {"viterbi_decode", "include_bos_eos_tag"},
    {"yolo_box", "anchors class_num clip_bbox conf_thresh downsample_ratio iou_aware iou_aware_factor scale_x_y"},
};

bool is_known_attribute(std::string_view type, std::string_view name) {
  static const auto by_type = [] {
    std::unordered_map<std::string_view, std::string_view> index;
    for (const auto& [types, names] : known_attributes) {
      for (const std::string_view each : split(types, ' ')) index[each] = names;
    }
    return index;
  }();
  if (type.ends_with('_')) type.remove_suffix(1);
  const auto found = by_type.find(type);
  return found != by_type.end() && std::ranges::count(split(found->second, ' '), name) > 0;
}

void require_known_attributes(const Block& block) {
  for (const Operation& operation : block.operations) {
    for (const auto& [name, value] : operation.attributes) {
      if (is_known_attribute(operation.type, name)) continue;
      fail<UnsupportedError>("the op ", quote(operation.type), " has the unknown attribute ", quote(name),
                             ", and the file is not from a Paddle release that has been checked, 3.0 to 3.",
                             newest_checked_minor);
    }
    for (const Block& inner : operation.blocks) require_known_attributes(inner);
  }
}

}  // namespace

void require_known_attributes(const ProgramDesc& program) {
  if (program.writer.format == Format::pir && !program.writer.is_before(3, newest_checked_minor + 1))
    require_known_attributes(program.main);
}

}  // namespace sampan::formats::paddle
