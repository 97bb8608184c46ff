#include <map>
#include <nlohmann/json.hpp>
#include <ostream>

#include "report/json.hpp"
#include "report/json_codec.hpp"

namespace memwalk {
namespace {

using Schema = nlohmann::ordered_json;

Schema ofType(const char* type) { return {{"type", type}}; }
Schema reference(const std::string& name) { return {{"$ref", "#/$defs/" + name}}; }

Schema schemaOfAddress() { return {{"type", "string"}, {"pattern", "^0x[0-9a-f]+$"}}; }

// Blocks are written one at a time, and have no jsonFields.
Schema schemaOfBlocks() {
  const Schema properties = {{"address", schemaOfAddress()},
                             {"bytes", ofType("integer")},
                             {"state", {{"enum", Schema::array({"used", "free"})}}},
                             {"zone", ofType("string")},
                             {"list", {{"type", Schema::array({"string", "null"})}}}};
  return {{"type", "array"}, {"items", {{"type", "object"}, {"properties", properties}}}};
}

Schema orNull(Schema present) {
  if (!present.contains("type")) return {{"anyOf", Schema::array({present, ofType("null")})}};
  present["type"] = Schema::array({present["type"], "null"});
  return present;
}

// Each struct is defined once, in `definitions`. An enum is any string, as later releases add
// names.
Schema schemaOf(const json::Shape& shape, Schema& definitions) {
  using Kind = json::Shape::Kind;
  switch (shape.kind) {
    case Kind::Boolean: return ofType("boolean");
    case Kind::Integer: return ofType("integer");
    case Kind::Number: return ofType("number");
    case Kind::String: return ofType("string");
    case Kind::Address: return schemaOfAddress();
    case Kind::Blocks: return schemaOfBlocks();
    case Kind::Optional: return orNull(schemaOf(shape.inner(), definitions));
    case Kind::List: return {{"type", "array"}, {"items", schemaOf(shape.inner(), definitions)}};
    case Kind::Object: break;
  }
  if (definitions.contains(shape.name)) return reference(shape.name);
  definitions[shape.name] = ofType("object");
  for (const json::Shape::Member& member : shape.members) {
    Schema ofMember = schemaOf(member.shape(), definitions);
    definitions[shape.name]["properties"][member.name] = std::move(ofMember);
  }
  return reference(shape.name);
}

}  // namespace

void writeJsonSchema(ReportTypes types, std::ostream& out) {
  std::map<std::string, const ReportType*> byName;
  for (const ReportType* type : types) byName[type->shape().name] = type;

  Schema definitions = Schema::object();
  Schema reports = Schema::array();
  for (const auto& [name, type] : byName) {
    reports.push_back(schemaOf(type->shape(), definitions));
    Schema& properties = definitions[name]["properties"];
    properties["schema"] = {{"const", kJsonSchema}};
    properties["command"] = {{"const", type->command}};
  }
  const Schema schema = {{"$schema", "https://json-schema.org/draft/2020-12/schema"},
                         {"title", "A memwalk report"},
                         {"required", Schema::array({"schema", "command", "complete", "warnings"})},
                         {"oneOf", reports},
                         {"$defs", definitions}};
  out << schema.dump(1) << '\n';
}

}  // namespace memwalk
