// The calibration file that `precision="int8"` reads, and what is needed to make one. docs/precision.md has the format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/read_model.h"
#include "sampan/model.h"

namespace sampan {

/// Quantizes the layers that the model's calibration lists. A quantized model needs none.
void apply_calibration(formats::StoredModel& model, const LoadOptions& options);

/// What calibrating a float model starts from.
struct Survey {
  /// The members are those of `ir::Layer`.
  struct Layer {
    std::string name;
    std::size_t input;  ///< its place among the outputs of the probe
    int channel_axis;
    bool is_padded;
    std::int64_t stride;
    Tensor weights;
  };

  /// Throws InputError for a model that is quantized already or has no layer.
  static Survey of(formats::StoredModel model, const LoadOptions& options);

  std::filesystem::path file;  ///< where the calibration lies unless the options say otherwise
  std::string weights;         ///< the checksum that it must hold
  std::vector<Layer> layers;
  Model probe;  ///< takes the model's inputs and gives those of the layers
};

}  // namespace sampan
