#include "runtime/shares.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sampan {
namespace {

/// Connected nodes are worth two more copies if one of them is a product, or if there are this many.
constexpr size_t least_island = 8;

/// Such as a loop's counter and its test, which the host wants anyway.
bool is_bookkeeping(const ir::Node& node) {
  const auto is_few_integers = [](ir::Value value) {
    return !is_float(value.dtype()) && value.type().is_static() && value.type().count().number() <= max_rank;
  };
  return std::ranges::all_of(node.operands(), is_few_integers) && std::ranges::all_of(node.results(), is_few_integers);
}

class Splitter {
 public:
  Splitter(const Piece& piece, Refusals& refusals) : piece_(piece), refusals_(refusals) {
    const auto folded = piece.folded();
    std::unordered_map<const ir::Node*, size_t> positions;
    for (const ir::Node* node : piece.nodes) {
      Item item{node, folded.contains(node)};
      for (size_t i = 0; i < item.node->operands().size(); ++i) {
        const auto source = positions.find(&item.node->operand(i).node());
        if (source != positions.end()) item.sources.push_back({source->second, item.node->op().use(i)});
      }
      positions[item.node] = items_.size();
      items_.push_back(std::move(item));
    }
    for (const ir::Value output : piece.outputs) items_[positions.at(&output.node())].is_output = true;
    find_computed();
  }

  void ask(const Device& device) {
    for (Item& item : items_) {
      const auto reason = item.is_computed ? device.objection(*item.node) : "it is shape arithmetic";
      item.is_offloaded = !reason;
      if (reason) refusals_[item.node] = {*reason, !item.is_folded};
    }
  }

  void keep_small_work_on_host() {
    const auto is_declined = [](const Item& item) { return !item.is_folded && !item.is_offloaded; };
    if (std::ranges::any_of(items_, is_declined)) {
      do {
        assign_levels();
      } while (remove_islands());
    } else if (std::ranges::all_of(items_,
                                   [](const Item& item) { return item.is_folded || is_bookkeeping(*item.node); })) {
      for (Item& item : items_) move_to_host(item);
    }
  }

  std::vector<Share> shares() {
    const int last = assign_levels();
    std::vector<Share> all;
    ir::ValueMap<bool> wanted;
    for (const ir::Value output : piece_.outputs) wanted[output] = true;
    for (int level = last; level >= 0; --level) {
      Piece piece = gather(level, level == last, wanted);
      for (const ir::Value input : piece.inputs) wanted[input] = true;
      if (!piece.nodes.empty()) all.push_back({std::move(piece), level % 2 == offloaded_parity_});
    }
    std::ranges::reverse(all);
    return all;
  }

 private:
  struct Source {
    size_t item;
    ir::Use use;
  };
  struct Item {
    const ir::Node* node;
    bool is_folded;                    ///< binding works it out
    std::vector<Source> sources = {};  ///< the operands that come from this piece
    bool is_output = false;
    bool is_computed = false;  ///< one device must run it, which a folded node needs only if it also serves as data
    bool is_offloaded = false;
    int level = 0;  ///< the devices take turns, level by level
  };

  void find_computed() {
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) {
      item->is_computed = !only_measures(*item->node) && (item->is_computed || item->is_output || !item->is_folded);
      for (const Source& source : item->sources) {
        if (source.use == ir::Use::shape || (source.use == ir::Use::data && item->is_computed))
          items_[source.item].is_computed = true;
      }
    }
  }

  /// Each node goes to the first level of its device that has its operands. Returns the last level.
  int assign_levels_with(int offloaded_parity) {
    offloaded_parity_ = offloaded_parity;
    int last = 0;
    for (Item& item : items_) {
      item.level = 0;
      for (const Source& source : item.sources) item.level = std::max(item.level, items_[source.item].level);
      if (item.is_computed && (item.level % 2 == offloaded_parity) != item.is_offloaded) ++item.level;
      last = std::max(last, item.level);
    }
    return last;
  }

  /// Lets the device go first that leads to fewer turns.
  int assign_levels() {
    const int device_first = assign_levels_with(0);
    const int host_first = assign_levels_with(1);
    return host_first <= device_first ? host_first : assign_levels_with(0);
  }

  void move_to_host(Item& item) {
    if (std::exchange(item.is_offloaded, false))
      refusals_[item.node] = {"too little work to be worth the copies", !item.is_folded};
  }

  bool remove_islands() {
    std::vector<size_t> parents(items_.size());
    std::iota(parents.begin(), parents.end(), 0);
    const auto root = [&](size_t i) {
      while (parents[i] != i) i = parents[i] = parents[parents[i]];
      return i;
    };
    for (size_t i = 0; i < items_.size(); ++i) {
      for (const Source& source : items_[i].sources) {
        const Item& other = items_[source.item];
        if (items_[i].is_offloaded && other.is_offloaded && other.level == items_[i].level)
          parents[root(source.item)] = root(i);
      }
    }
    std::vector<size_t> worth(items_.size());
    for (size_t i = 0; i < items_.size(); ++i) worth[root(i)] += items_[i].node->op().is_product() ? least_island : 1;
    bool has_removed = false;
    for (size_t i = 0; i < items_.size(); ++i) {
      if (!items_[i].is_offloaded || worth[root(i)] >= least_island) continue;
      move_to_host(items_[i]);
      has_removed = true;
    }
    return has_removed;
  }

  /// The nodes of a level that something wants, with the shape arithmetic that they need.
  Piece gather(int level, bool is_last, const ir::ValueMap<bool>& wanted) const {
    enum class Need : std::uint8_t { none, as_data, at_binding };
    std::vector<Need> needs(items_.size());
    Piece piece;
    for (size_t i = items_.size(); i-- > 0;) {
      const Item& item = items_[i];
      if (item.is_computed ? item.level == level : is_last) {
        for (size_t r = item.node->result_count(); r-- > 0;) {
          if (!wanted.contains(item.node->result(r))) continue;
          piece.outputs.push_back(item.node->result(r));
          needs[i] = std::max(needs[i], Need::as_data);
        }
      }
      if (needs[i] == Need::none) continue;
      piece.nodes.push_back(item.node);
      for (const auto& [source, use] : item.sources) {
        if (use == ir::Use::sizes || (use == ir::Use::data && needs[i] == Need::at_binding)) {
          needs[source] = Need::at_binding;
        } else if (!items_[source].is_computed || items_[source].level == level) {
          needs[source] = std::max(needs[source], Need::as_data);
        }
      }
    }
    std::ranges::reverse(piece.nodes);
    std::ranges::reverse(piece.outputs);
    piece.find_inputs();
    return piece;
  }

  const Piece& piece_;
  Refusals& refusals_;
  std::vector<Item> items_;
  int offloaded_parity_ = 0;
};

}  // namespace

bool only_measures(const ir::Node& node) {
  for (size_t i = 0; i < node.operands().size(); ++i) {
    if (node.op().use(i) != ir::Use::shape) return false;
  }
  return true;
}

std::vector<Share> split(const Piece& piece, const Device& device, bool may_fall_back, Refusals& refusals) {
  Splitter splitter(piece, refusals);
  splitter.ask(device);
  if (may_fall_back) splitter.keep_small_work_on_host();
  return splitter.shares();
}

}  // namespace sampan
