// Branches and loops. What their blocks write to variables from outside becomes further results.
#include <algorithm>
#include <set>
#include <utility>

#include "formats/paddle/importer.h"
#include "ops/array.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

constexpr size_t max_revisions = 256;

void for_each_operation(const Block& block, const std::function<void(const Operation&)>& visit) {
  for (const Operation& operation : block.operations) {
    visit(operation);
    for (const Block& inner : operation.blocks) for_each_operation(inner, visit);
  }
}

std::vector<VariableId> variables_of(std::span<const Slot> slots) {
  std::vector<VariableId> all;
  for (const Slot& slot : slots) all.insert(all.end(), slot.variables.begin(), slot.variables.end());
  return all;
}

std::set<VariableId> written_in(const Block& block) {
  std::set<VariableId> written;
  for_each_operation(block, [&](const Operation& operation) {
    for (const VariableId variable : variables_of(operation.outputs)) written.insert(variable);
  });
  return written;
}

template <class T>
std::vector<T> followed_by(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void require_blocks(const Operation& operation, size_t count) {
  require(operation.blocks.size() == count, "has ", operation.blocks.size(), " blocks instead of ", count);
}

/// What a variable holds on a path that does not write it. It is empty if any size is unknown.
Value stand_in(Graph& graph, const Type& type) {
  Shape shape;
  for (const Size& size : type.shape) shape.push_back(size.is_number() ? size.number() : 0);
  return expand(scalar(graph, type.dtype, 0), integers(graph, shape));
}

bool is_negation(Value value, Value of) {
  const auto* unary = value.producer<Unary>();
  return unary != nullptr && unary->function == UnaryFunction::logical_not && value.node().operand(0) == of;
}

}  // namespace

Values Importer::inside(Scope& scope, const Block& block, const std::function<Values()>& build) {
  std::vector<std::pair<VariableId, Held>> before;
  for (const VariableId variable : written_in(block)) before.emplace_back(variable, held_[variable]);
  for (const VariableId variable : block.arguments) before.emplace_back(variable, held_[variable]);
  Scope* const outer = std::exchange(scope_, &scope);
  Values results = build();
  scope_ = outer;
  for (const auto& [variable, held] : before) held_[variable] = held;
  return results;
}

Importer::Variables Importer::outer_writes(const Operation& operation) const {
  // A legacy op lists the outer variables that it writes, also those that have no value yet.
  const Variables listed = variables_of(operation.outputs);
  std::set<VariableId> written;
  for (const Block& block : operation.blocks) {
    for_each_operation(block, [&](const Operation& inner) {
      if (!inner.blocks.empty() && program_.writer.format == Format::legacy) return;  // its own ops say more
      const OpMapping* mapping = find_mapping(program_.writer.format, inner.type);
      const Variables read = variables_of(inner.inputs);
      for (const VariableId variable : variables_of(inner.outputs)) {
        // Ops such as batch_norm list the statistics that training would update.
        const bool is_statistic = mapping != nullptr && held_[variable].value && held_[variable].value.is_constant() &&
                                  std::ranges::count(read, variable) > 0 &&
                                  std::ranges::count(output(inner, *mapping, 0), variable) == 0;
        if (!is_statistic && (held_[variable].value || std::ranges::count(listed, variable) > 0)) {
          written.insert(variable);
        }
      }
    });
  }
  return {written.begin(), written.end()};
}

/// `value` is new where the condition holds, and otherwise what the variable held, if anything.
void Importer::write_where(VariableId variable, Value value, Value condition) {
  const Held before = held_[variable];
  write(variable, value);
  if (is_array(variable) || (before.value && !before.is_written) || scalar_value(condition) == 1) return;
  held_[variable].is_written =
      before.value ? binary(BinaryFunction::logical_or, scope_->local(before.is_written), condition) : condition;
}

void Importer::add_if(const Operation& operation, const OpMapping& mapping) {
  require_blocks(operation, 2);
  const Variables outer = outer_writes(operation);
  const Variables results = variables_of(operation.outputs);
  const auto branch = [&](const Block& block) {
    return [&](Scope& scope) {
      return inside(scope, block, [&] {
        add_block(block);
        connect(block.results, results);
        return read(followed_by(block.results, outer));
      });
    };
  };
  const Value condition = read_tensor(only(input(operation, mapping, 0)));
  const Values values = scope_->branch(condition, branch(operation.blocks[0]), branch(operation.blocks[1]));
  const Variables written = followed_by(results, outer);
  for (size_t i = 0; i < written.size(); ++i) write(written[i], values[i]);
}

void Importer::add_conditional_block(const Operation& operation, const OpMapping& mapping) {
  require_blocks(operation, 1);
  const Block& block = operation.blocks[0];
  Value condition;
  if (Call(graph(), mapping, program_.writer, {}, operation.attributes).flag("is_scalar_condition")) {
    condition = read_tensor(only(input(operation, mapping, 0)));
  } else {
    Measure measure(graph());
    Size least = 1;
    for (const VariableId variable : input(operation, mapping, 1)) {
      least = min(least, product(measure(read_tensor(variable))));
    }
    condition = cast(measure.list({least}), DType::boolean);
  }
  if (scalar_value(condition) == 0) return;

  const Variables outer = outer_writes(operation);
  std::vector<Type> types;
  const auto if_run = [&](Scope& scope) {
    return inside(scope, block, [&] {
      add_block(block);
      Values values = read(outer);
      for (const Value value : values) types.push_back(value.type());
      return values;
    });
  };
  const auto if_skipped = [&](Scope& scope) {
    Values values;
    for (const VariableId variable : outer) {
      const Value old = held_[variable].value;
      const Type& type = types[values.size()];
      values.push_back(old ? old : is_array(variable) ? empty_array(scope.graph()) : stand_in(scope.graph(), type));
    }
    return values;
  };
  const Values values = scope_->branch(condition, if_run, if_skipped);
  for (size_t i = 0; i < outer.size(); ++i) write_where(outer[i], values[i], condition);
}

/// `candidates[mask]`, given that the mask is at least `first` and in range.
Value Importer::choose(Value mask, std::span<const VariableId> candidates, size_t first) {
  if (first + 1 == candidates.size()) return read(candidates[first]);
  const auto from = [&](size_t begin, size_t end) {
    return [&, begin, end](Scope& scope) {
      return inside(scope, {}, [&] { return Values{choose(scope.local(mask), candidates.first(end), begin)}; });
    };
  };
  const size_t middle = (first + candidates.size()) / 2;
  return scope_->branch(less(mask, scalar_like(mask, static_cast<double>(middle))), from(first, middle),
                        from(middle, candidates.size()))[0];
}

void Importer::add_select_input(const Operation& operation, const OpMapping& mapping) {
  const Value mask = read_tensor(only(input(operation, mapping, 0)));
  const std::span<const VariableId> listed = input(operation, mapping, 1);
  const Variables candidates = program_.writer.format == Format::pir
                                   ? variables_of(std::span(operation.inputs).subspan(1))
                                   : Variables(listed.begin(), listed.end());
  require(!candidates.empty(), "there is nothing to select");
  require(is_integer(mask.dtype()), "the mask must be an integer, not ", mask.dtype());
  const VariableId result = only(output(operation, mapping, 0));
  for (const VariableId candidate : candidates) connect(candidate, result);

  const bool is_if_else =
      candidates.size() == 2 && mask.producer<Cast>() != nullptr && mask.node().operand(0).dtype() == DType::boolean;
  if (!is_if_else) {
    const Value count = scalar_like(mask, static_cast<double>(candidates.size()));
    const Value fits = binary(BinaryFunction::logical_and, less(scalar_like(mask, -1), mask), less(mask, count));
    const Guard guard{text("the mask is out of range for ", candidates.size(), " inputs")};
    return write(result, choose(scalar_value(fits) == 1 ? mask : emit(guard, {fits, mask}), candidates, 0));
  }
  // A candidate that is written exactly when it is chosen needs no guard.
  const Value condition = mask.node().operand(0);
  const auto candidate = [&](size_t index) {
    return [&, index](Scope& scope) {
      const Value value = held_[candidates[index]].value;
      const Value is_written = held_[candidates[index]].is_written;
      const bool is_sure = is_written && (index == 1 ? is_written == condition : is_negation(is_written, condition));
      return is_sure ? Values{value} : inside(scope, {}, [&] { return Values{read(candidates[index])}; });
    };
  };
  write(result, scope_->branch(condition, candidate(1), candidate(0))[0]);
}

void Importer::add_select_output(const Operation& operation, const OpMapping& mapping) {
  const Value mask = as_scalar(read_tensor(only(input(operation, mapping, 0))));
  const Value x = read_tensor(only(input(operation, mapping, 1)));
  double index = 0;
  for (const VariableId variable : output(operation, mapping, 0)) {
    require_tensor(variable);
    const Value is_chosen = equal(mask, scalar_like(mask, index++));
    const Value old = held_[variable].value;
    const Values value =
        scope_->branch(is_chosen, [&](Scope&) { return Values{x}; }, [&](Scope&) { return Values{old ? old : x}; });
    write_where(variable, value[0], is_chosen);
  }
}

/// Builds the loop again if its body has changed the type of an array's items after relying on it.
Values Importer::loop(Value condition, const Values& initial, const Scope::Body& body) {
  while (true) {
    const size_t before = revisions_;
    Values results = scope_->loop(condition, initial, body);
    if (revisions_ == before) return results;
    require<UnsupportedError>(revisions_ <= max_revisions, "the items of a tensor array differ in dtype or rank");
  }
}

void Importer::add_while(const Operation& operation, const OpMapping& mapping) {
  require_blocks(operation, 1);
  const Block& block = operation.blocks[0];
  const VariableId first_condition = only(input(operation, mapping, 0));
  const Value condition = read_tensor(first_condition);

  // PIR passes its loop values as arguments and yields; in a legacy loop, all of them are outer variables.
  Variables sources;
  Variables results;
  Variables yielded{first_condition};
  if (program_.writer.format == Format::pir) {
    sources = variables_of(std::span(operation.inputs).subspan(1));
    results = variables_of(operation.outputs);
    yielded = block.results;
    require(!yielded.empty(), "the body yields no condition");
  }
  connect(sources, block.arguments);
  const Variables outer = outer_writes(operation);
  const Variables carried = followed_by(block.arguments, outer);
  Values initial = read(sources);
  for (const VariableId variable : outer) {
    const Value old = held_[variable].value;
    initial.push_back(old ? old : is_array(variable) ? read(variable) : scalar(graph(), DType::float32, 0));
  }
  const std::set<VariableId> written = written_in(block);
  const auto is_invariant = [&](size_t i) {
    return i < sources.size() && i + 1 < yielded.size() && yielded[i + 1] == carried[i] &&
           !written.contains(carried[i]);
  };

  const Values values = loop(condition, initial, [&](Scope& scope, const Values& arguments) {
    return inside(scope, block, [&] {
      for (size_t i = 0; i < carried.size(); ++i) {
        if (i < sources.size() || held_[carried[i]].value || is_array(carried[i])) {
          held_[carried[i]].value = is_invariant(i) ? initial[i] : arguments[i];
        }
      }
      add_block(block);
      connect(std::span(yielded).subspan(1), block.arguments);
      return read(followed_by(yielded, outer));
    });
  });
  connect(block.arguments, results);
  for (size_t i = 0; i < results.size(); ++i) write(results[i], is_invariant(i) ? initial[i] : values[i]);
  for (size_t i = 0; i < outer.size(); ++i) write_where(outer[i], values[results.size() + i], condition);
}

}  // namespace sampan::formats::paddle
