// Sharing a piece between a device and its host.
#pragma once

#include <string>
#include <unordered_map>

#include "devices/device.h"
#include "runtime/partition.h"

namespace sampan {

/// Why a node is not on the device that was asked for.
struct Refusal {
  std::string reason;
  bool is_fallback = false;  ///< false for work that no device is ever given, such as shape arithmetic
};
using Refusals = std::unordered_map<const ir::Node*, Refusal>;

struct Share {
  Piece piece;
  bool is_offloaded;
};

/// As few shares as will do, in running order. Shape arithmetic is repeated in each share that needs it, so it splits
/// nothing. If `may_fall_back`, work that is too little to pay for its copies stays on the host.
std::vector<Share> split(const Piece& piece, const Device& device, bool may_fall_back, Refusals& refusals);

/// Whether a node reads nothing but the shapes of its operands.
bool only_measures(const ir::Node& node);

}  // namespace sampan
