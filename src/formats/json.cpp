#include "formats/json.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "base/check.h"

namespace sampan::formats::json {
namespace {

/// Bounds the recursion of whoever walks the tree.
constexpr std::size_t max_depth = 200;

/// Receives the parser's events.
class Builder {
 public:
  Builder(std::string_view text, std::vector<Entry>& entries, std::string& strings)
      : text_(text), entries_(entries), strings_(strings) {}

  bool null() { return add(Kind::null); }
  bool boolean(bool value) { return add(Kind::integer, value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add(Kind::integer, value); }
  bool number_unsigned(std::uint64_t value) {
    const bool fits = value <= std::numeric_limits<std::int64_t>::max();
    return fits ? number_integer(static_cast<std::int64_t>(value)) : number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, const std::string&) { return add(Kind::real, std::bit_cast<std::int64_t>(value)); }
  bool string(const std::string& value) { return add(Kind::string, 0, keep(value)); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  bool key(const std::string& name) {
    key_ = keep(name);
    return true;
  }
  bool start_object(std::size_t) { return open(Kind::object); }
  bool start_array(std::size_t) { return open(Kind::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(std::size_t position, const std::string&, const std::exception&) const {
    require<ModelError>(position <= text_.size(), "the file is cut short: its JSON ends inside a value");
    require<ModelError>(!text_.starts_with("\xFF\xFE") && !text_.starts_with("\xFE\xFF"),
                        "the file is in UTF-16; save it as UTF-8");
    const auto line = std::ranges::count(text_.substr(0, position - 1), '\n') + 1;
    fail<ModelError>("the file is damaged: it is not valid JSON at byte ", position, ", in line ", line);
  }

 private:
  Entry::Text keep(const std::string& text) {
    const Entry::Text kept{static_cast<std::uint32_t>(strings_.size()), static_cast<std::uint32_t>(text.size())};
    strings_ += text;
    return kept;
  }
  bool add(Kind kind, std::int64_t number = 0, Entry::Text string = {}) {
    entries_.push_back({kind, 1, std::exchange(key_, {}), string, number});
    return true;
  }
  bool open(Kind kind) {
    require<ModelError>(open_.size() < max_depth, "the JSON is nested more than ", max_depth, " levels deep");
    open_.push_back(entries_.size());
    return add(kind);
  }
  bool close() {
    entries_[open_.back()].extent = static_cast<std::uint32_t>(entries_.size() - open_.back());
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::vector<Entry>& entries_;
  std::string& strings_;
  std::vector<std::size_t> open_;
  Entry::Text key_;
};

std::string_view describe(Kind kind) {
  constexpr std::array names{"null", "an integer", "a number", "a string", "an array", "an object"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace

Document::Document(std::string_view text) {
  require<ModelError>(text.size() <= std::numeric_limits<std::uint32_t>::max(), "the JSON is larger than 4 GiB");
  entries_.reserve(text.size() / 8);
  Builder builder(text, entries_, strings_);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
}

void Value::require_kind(Kind wanted) const {
  if (kind() == wanted) return;
  const std::string place = entry_->key.size > 0 ? " under " + quote(view(entry_->key)) : "";
  fail<ModelError>("the file is damaged: it has ", describe(kind()), place, " in place of ", describe(wanted));
}

std::int64_t Value::integer() const {
  if (kind() == Kind::real && real() == std::floor(real()) && std::abs(real()) <= 0x1p53) {
    return static_cast<std::int64_t>(real());
  }
  require_kind(Kind::integer);
  return entry_->number;
}

double Value::real() const {
  if (kind() == Kind::integer) return static_cast<double>(entry_->number);
  require_kind(Kind::real);
  return std::bit_cast<double>(entry_->number);
}

std::string_view Value::string() const {
  require_kind(Kind::string);
  return view(entry_->string);
}

std::optional<Value> Value::find(std::string_view key) const {
  require_kind(Kind::object);
  for (Value member(entry_ + 1, strings_); member != end(); ++member) {
    if (view(member.entry_->key) == key) return member;
  }
  return std::nullopt;
}

std::vector<std::string_view> Value::keys() const {
  require_kind(Kind::object);
  std::vector<std::string_view> all;
  for (Value member(entry_ + 1, strings_); member != end(); ++member) all.push_back(view(member.entry_->key));
  return all;
}

Value Value::operator[](std::string_view key) const {
  const std::optional<Value> member = find(key);
  if (!member) fail<ModelError>("the file is damaged: an object lacks the key ", quote(key));
  return *member;
}

Value Value::item(std::size_t index) const {
  std::size_t count = 0;
  for (const Value each : *this) {
    if (count++ == index) return each;
  }
  fail<ModelError>("the file is damaged: an array has ", count, " items, but needs ", index + 1);
}

Value Value::begin() const {
  require_kind(Kind::array);
  return {entry_ + 1, strings_};
}

}  // namespace sampan::formats::json
