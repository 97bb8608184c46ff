#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/caveats.hpp"
#include "report/block_stream.hpp"

// A struct states its JSON names once, in a static function:
//
//   static void jsonFields(auto& self, auto& field) {
//     ReportHeader::jsonFields(self, field);  // those of its base
//     field("bytes", self.bytes);             // an empty optional is null
//     field.ifSet("peak", self.peak);         // an empty optional is left out
//     field.rows("groups", self.groups);      // a list that --top cuts
//     field.rowsIfSet("roots", self.roots);   // both
//   }
//
// The writer, the reader, the schema and the page's types each call it with their own `field`. It
// is a template, so including the struct costs nothing. An enum is written by name: see
// enum_names.hpp. A class that is stored in a more compact form than its JSON, as Stack is, has a
// type JsonForm, a member jsonForm(), and a constructor from that type.
namespace memwalk::json {

// One value of a document that is being written.
class Sink {
 public:
  // A list of the top level, which may be too long for a document in memory. The writer makes and
  // writes its rows one at a time.
  struct LongList {
    std::string_view name;
    size_t rows = 0;
    std::function<void(size_t row, Sink)> encodeRow;
    const BlockStream* blocks = nullptr;  // in place of the rows
  };

  // What holds for the whole document.
  struct Context {
    size_t top = SIZE_MAX;
    const nlohmann::ordered_json* root = nullptr;  // if set, its lists go to `longLists`
    std::vector<LongList> longLists;
  };

  Sink(nlohmann::ordered_json& node, Context& context) : node_(&node), context_(&context) {}

  Context& context() const { return *context_; }
  bool takesLongLists() const { return node_ == context_->root; }

  void set(bool value) const;
  void set(uint64_t value) const;
  void set(int64_t value) const;
  void set(double value) const;
  void set(std::string_view value) const;
  void set(Address value) const;
  void set(const Warning& value) const;

  // A member or an element is null at first, and must be finished before the next is added.
  void beginObject() const;
  Sink addMember(const char* name) const;
  void beginList() const;
  Sink addElement() const;

 private:
  nlohmann::ordered_json* node_;
  Context* context_;
};

// The document that `fill` makes, as one line of ASCII.
std::string oneLine(const std::function<void(Sink)>& fill);

// One value of a document that is being read. A value of the wrong kind ends the reading.
class Source {
 public:
  Source(nlohmann::json& node, const char* name) : node_(&node), name_(name) {}

  bool isNull() const;
  void get(bool& value) const;
  void get(uint64_t& value) const;
  void get(int64_t& value) const;
  void get(double& value) const;
  void get(std::string& value) const;
  void get(Address& value) const;
  void get(Warning& value) const;
  void get(BlockStream& value) const;  // takes the list out of the document
  size_t positionAmong(std::span<const std::string_view> names) const;

  void requireObject() const;
  std::optional<Source> member(const char* name) const;
  size_t listSize() const;
  Source element(size_t position) const;

 private:
  nlohmann::json* node_;
  const char* name_;  // for the message
};

// What a C++ type is in JSON. Shapes refer to one another by functions, as a type may contain
// itself.
struct Shape {
  enum class Kind { Boolean, Integer, Number, String, Address, Optional, List, Object, Blocks };
  struct Member {
    const char* name;
    Shape (*shape)();
    bool isLeftOutIfUnset;
  };

  Kind kind;
  Shape (*inner)() = nullptr;           // of an Optional or a List
  std::string name;                     // of an Object's struct
  std::vector<Member> members;          // of an Object
  std::vector<std::string_view> names;  // of a String that is an enum
};

namespace detail {

template <class Value>
concept Optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept List = std::is_same_v<Value, std::vector<typename Value::value_type>>;
template <class Value>
concept Compact = requires {
  typename Value::JsonForm;
};

struct Rule {
  bool isLeftOutIfUnset = false;
  bool isCutByTop = false;
};

// The `field` of jsonFields. It calls visit(name, value, rule).
template <class Visit>
struct FieldVisitor {
  Visit visit;

  void operator()(const char* name, auto& value) { visit(name, value, Rule()); }
  void ifSet(const char* name, auto& value) { visit(name, value, Rule{true, false}); }
  void rows(const char* name, auto& value) { visit(name, value, Rule{false, true}); }
  void rowsIfSet(const char* name, auto& value) { visit(name, value, Rule{true, true}); }
};

struct IgnoreField {
  void operator()(const char* /*name*/, const auto& /*value*/, Rule /*rule*/) const {}
};

template <class Value>
concept Struct = requires(Value& value, FieldVisitor<IgnoreField>& field) {
  Value::jsonFields(value, field);
};

template <class Value, class Visit>
void forEachField(Value& value, Visit visit) {
  FieldVisitor<Visit> field{visit};
  Value::jsonFields(value, field);
}

// Without its namespaces.
template <class Value>
std::string nameOfStruct() {
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_prefix(name.find("Value = "));
  name = name.substr(0, name.find_first_of(";]"));
  return std::string(name.substr(name.find_last_of(": ") + 1));
}

}  // namespace detail

template <class Value>
void encode(const Value& value, Sink sink, size_t mostRows = SIZE_MAX);

template <class Value>
void encodeMember(const char* name, const Value& value, detail::Rule rule, Sink object) {
  if constexpr (detail::Optional<Value>) {
    if (rule.isLeftOutIfUnset && !value) return;
  }
  const size_t mostRows = rule.isCutByTop ? object.context().top : SIZE_MAX;
  const Sink member = object.addMember(name);
  if constexpr (detail::List<Value>) {
    if (rule.isCutByTop && object.takesLongLists()) {
      object.context().longLists.push_back(
          {name, std::min(value.size(), mostRows),
           [&value](size_t row, Sink sink) { encode(value[row], sink); }});
      return;
    }
  }
  encode(value, member, mostRows);
}

inline void encodeMember(const char* name, const BlockStream& blocks, detail::Rule /*rule*/,
                         Sink object) {
  if (!blocks || !object.takesLongLists()) return;
  object.addMember(name);
  object.context().longLists.push_back({.name = name, .blocks = &blocks});
}

template <class Value>
void encode(const Value& value, Sink sink, size_t mostRows) {
  if constexpr (detail::Optional<Value>) {
    if (value) encode(*value, sink, mostRows);
  } else if constexpr (detail::List<Value>) {
    sink.beginList();
    for (size_t i = 0; i < std::min(value.size(), mostRows); ++i)
      encode(value[i], sink.addElement());
  } else if constexpr (detail::Struct<Value>) {
    sink.beginObject();
    detail::forEachField(value, [&](const char* name, const auto& member, detail::Rule rule) {
      encodeMember(name, member, rule, sink);
    });
  } else if constexpr (detail::Compact<Value>) {
    encode(value.jsonForm(), sink);
  } else if constexpr (std::is_enum_v<Value>) {
    sink.set(namesOf(value).at(static_cast<size_t>(value)));
  } else {
    sink.set(value);
  }
}

// A field that the file lacks keeps its default, as it was added after the file was written.
template <class Value>
void decode(Source source, Value& value) {
  if constexpr (detail::Optional<Value>) {
    if (!source.isNull()) decode(source, value.emplace());
  } else if constexpr (detail::List<Value>) {
    for (size_t i = 0, size = source.listSize(); i < size; ++i)
      decode(source.element(i), value.emplace_back());
  } else if constexpr (detail::Struct<Value>) {
    source.requireObject();
    detail::forEachField(value, [&](const char* name, auto& member, detail::Rule /*rule*/) {
      if (const std::optional<Source> found = source.member(name)) decode(*found, member);
    });
  } else if constexpr (detail::Compact<Value>) {
    typename Value::JsonForm form;
    decode(source, form);
    value = Value(std::move(form));
  } else if constexpr (std::is_enum_v<Value>) {
    value = static_cast<Value>(source.positionAmong(namesOf(value)));
  } else {
    source.get(value);
  }
}

template <class Value>
Shape shapeOf() {
  using Kind = Shape::Kind;
  if constexpr (detail::Optional<Value> || detail::List<Value>) {
    return {detail::List<Value> ? Kind::List : Kind::Optional, shapeOf<typename Value::value_type>};
  } else if constexpr (detail::Struct<Value>) {
    Shape shape{.kind = Kind::Object, .name = detail::nameOfStruct<Value>()};
    const Value sample{};
    detail::forEachField(
        sample, [&]<class Member>(const char* name, const Member& /*member*/, detail::Rule rule) {
          shape.members.push_back({name, shapeOf<Member>, rule.isLeftOutIfUnset});
        });
    return shape;
  } else if constexpr (detail::Compact<Value>) {
    return shapeOf<typename Value::JsonForm>();
  } else if constexpr (std::is_enum_v<Value>) {
    const auto names = namesOf(Value());
    return {.kind = Kind::String, .names = {names.begin(), names.end()}};
  } else {
    return {std::is_same_v<Value, bool>          ? Kind::Boolean
            : std::is_integral_v<Value>          ? Kind::Integer
            : std::is_floating_point_v<Value>    ? Kind::Number
            : std::is_same_v<Value, Address>     ? Kind::Address
            : std::is_same_v<Value, BlockStream> ? Kind::Blocks
                                                 : Kind::String};
  }
}

}  // namespace memwalk::json
