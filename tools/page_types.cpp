// Prints the TypeScript declarations of what the HTML page's script is given, so that tsc can check
// the script against src/report/html/page.hpp.
#include <cstdio>
#include <map>

#include "report/html/page.hpp"
#include "report/json_codec.hpp"

namespace {

using memwalk::json::Shape;
using Interfaces = std::map<std::string, std::string>;  // the members of each, by its name

std::string typeOf(const Shape& shape, Interfaces& interfaces);

std::string declare(const Shape::Member& member, Interfaces& interfaces) {
  const Shape shape = member.shape();
  const bool mayBeAbsent = member.isLeftOutIfUnset && shape.kind == Shape::Kind::Optional;
  return std::string("    ") + member.name + (mayBeAbsent ? "?: " : ": ") +
         typeOf(mayBeAbsent ? shape.inner() : shape, interfaces) + ";\n";
}

std::string typeOf(const Shape& shape, Interfaces& interfaces) {
  switch (shape.kind) {
    case Shape::Kind::Boolean: return "boolean";
    case Shape::Kind::Integer:
    case Shape::Kind::Number: return "number";
    case Shape::Kind::Blocks: return "unknown";
    case Shape::Kind::Optional: return typeOf(shape.inner(), interfaces) + " | null";
    case Shape::Kind::List: return "Array<" + typeOf(shape.inner(), interfaces) + ">";
    case Shape::Kind::Address:
    case Shape::Kind::String: {
      std::string choices;
      for (const std::string_view name : shape.names)
        choices.append(choices.empty() ? "\"" : " | \"").append(name).append("\"");
      return choices.empty() ? "string" : choices;
    }
    case Shape::Kind::Object: break;
  }
  if (const auto [entry, isNew] = interfaces.try_emplace(shape.name); isNew) {
    for (const Shape::Member& member : shape.members) entry->second += declare(member, interfaces);
  }
  return shape.name;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  Interfaces interfaces;
  typeOf(memwalk::json::shapeOf<memwalk::html::Page>(), interfaces);
  std::puts("declare namespace Model {");
  for (const auto& [name, members] : interfaces)
    std::printf("  interface %s {\n%s  }\n", name.c_str(), members.c_str());
  std::puts("}");
  return std::fflush(stdout) == 0 ? 0 : 1;
}
