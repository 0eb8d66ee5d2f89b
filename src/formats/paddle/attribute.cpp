#include "formats/paddle/attribute.h"

#include "base/check.h"

namespace sampan::formats::paddle {

std::size_t Attribute::size() const {
  return std::visit([](const auto& list) { return list.size(); }, items);
}

void Attribute::extend(const Attribute& more) {
  const auto append_to = [](auto& list, const auto& tail) { list.insert(list.end(), tail.begin(), tail.end()); };
  if (size() == 0) {
    items = more.items;
  } else if (items.index() == more.items.index()) {
    std::visit([&]<class List>(List& list) { append_to(list, std::get<List>(more.items)); }, items);
  } else if (std::holds_alternative<Strings>(items) || std::holds_alternative<Strings>(more.items)) {
    fail<ModelError>("the file is damaged: an attribute mixes strings and numbers");
  } else if (const auto* integers = std::get_if<Integers>(&items)) {
    items = Reals(integers->begin(), integers->end());
    extend(more);
  } else {
    append_to(std::get<Reals>(items), std::get<Integers>(more.items));
  }
}

}  // namespace sampan::formats::paddle
