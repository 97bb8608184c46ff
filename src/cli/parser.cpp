#include "cli/parser.hpp"

#include <CLI/CLI.hpp>
#include <iostream>

#include "analysis/target_spec.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "serve/serve_watch.hpp"

namespace memwalk::cli {
namespace {

constexpr const char* kOverview =
    R"(memwalk tells you why a Linux process is too big, leaking or out of memory.

Examples:
  memwalk 4121                    what holds its memory, and what to change
  memwalk unit:nginx              the same for all the processes of a service
  memwalk heap redis --free       a process's free lists, by its name
  memwalk leaks core.4121.zst     what was lost, from a core file
  memwalk leaks -- ./app --test   run a command, and check it as it exits
  memwalk --leak-check=full ./app the same, with Valgrind's flags and report
)";

constexpr const char* kTargets =
    R"(TARGET is a pid, a process name, a snapshot or core file (compressed or not),
a saved JSON report, or -- and a command. pid:, name: or ./ says which it is.
A service is tree:PID, cgroup:PATH, unit:NAME, a container's id, several pids,
or a name that several processes have. who, why and snapshot need one process.
heap and diff also take the file of memwalk run -o.
A process is paused while its memory is copied, and then goes on as before.
A command is traced until it exits: it cannot be set-uid, no debugger can attach
to it, and only why and leaks --children examine its children. Its report goes
to stderr.

Exit status: 0 for a report, 1 if none could be made, 2 for a usage error. With
a command, its own status unless that is 0.)";

constexpr const char* kFamilySummary = "Which JIT-compiled method was where, and when";

// The examples come first, and an option's help is wrapped to fit.
class HelpLayout : public CLI::Formatter {
 public:
  explicit HelpLayout(std::string usage = "") : usage_(std::move(usage)) {
    column_width(kHelpColumn);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    if (!usage_.empty()) return fmt::format("Usage: {} [OPTIONS] {}\n", name, usage_);
    const char* verb = app->get_parent() == nullptr ? " [VERB]" : "";
    return fmt::format("Usage: {0}{1} [OPTIONS] TARGET\n       {0}{1} [OPTIONS] -- COMMAND...\n",
                       name, verb);
  }
  std::string make_positionals(const CLI::App* /*app*/) const override { return ""; }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_option_text();
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    for (size_t start = 0; text.size() - start > 80 - kHelpColumn;) {
      start = text.rfind(' ', start + 80 - kHelpColumn);
      text.at(start++) = '\n';
    }
    return text;
  }

 private:
  static constexpr size_t kHelpColumn = 26;
  std::string usage_;
};

void addOption(CLI::App& app, const Option& option, Invocation& invocation) {
  const std::string names =
      option.shortName.empty() ? option.name : option.shortName + "," + option.name;
  if (option.valueName.empty()) {
    app.add_flag_callback(
        names, [&] { invocation.options[option.name]; }, option.help);
    return;
  }
  if (option.repeats) {
    const auto add = [&](const std::string& given) {
      invocation.repeated.emplace(option.name, given);
    };
    app.add_option_function<std::string>(names, add, option.help)
        ->option_text(option.valueName)
        ->trigger_on_parse();
    return;
  }
  const auto store = [&](const std::string& given) {
    const std::string value = option.choices.empty() ? given : lowercase(given);
    if (!option.choices.empty() &&
        std::count(option.choices.begin(), option.choices.end(), value) == 0) {
      throw UsageError("{} cannot be '{}'. The choices are {}.", option.name, given,
                       listed(option.choices));
    }
    invocation.options[option.name] = value;
  };
  app.add_option_function<std::string>(names, store, option.help)
      ->option_text(option.valueName)
      ->expected(option.valueName.starts_with('[') ? 0 : 1, 1)  // [SIZE] may be left out
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

std::string_view familyOf(const Verb& verb) {
  return std::string_view(verb.name).substr(0, verb.name.find(' '));
}

// The command that `verb` belongs under.
CLI::App& parentOf(const Verb& verb, CLI::App& app) {
  const std::string family(familyOf(verb));
  if (family == verb.name) return app;
  for (CLI::App* known : app.get_subcommands({})) {
    if (known->get_name() == family) return *known;
  }
  CLI::App& parent = *app.add_subcommand(family, kFamilySummary)->group("Verbs")->footer("");
  parent.formatter(std::make_shared<HelpLayout>("VERB ..."));
  return parent;
}

void addVerb(const Verb& verb, CLI::App& app, Invocation& invocation) {
  const std::string lastWord = verb.name.substr(verb.name.find(' ') + 1);
  CLI::App& subcommand =
      *parentOf(verb, app).add_subcommand(lastWord, verb.summary)->group("Verbs");
  subcommand.formatter(std::make_shared<HelpLayout>(verb.usage));
  if (!verb.footer.empty()) subcommand.footer(verb.footer);
  subcommand.preparse_callback([&](size_t /*remaining*/) {
    invocation.verb = &verb;
    subcommand.description(fmt::format("{}.\n\nExamples:\n{}", verb.summary, verb.examples));
  });
  subcommand.add_option_function<std::string>(
      "TARGET", [&](const std::string& word) { invocation.target = word; });
  for (int operand = 0; operand < verb.moreOperands; ++operand) {
    subcommand.add_option_function<std::string>(
        fmt::format("OPERAND{}", operand),
        [&](const std::string& word) { invocation.operands.push_back(word); });
  }
  if (verb.takesManyWords()) subcommand.add_option("MORE", invocation.operands);
  for (const Option& option : verb.options) addOption(subcommand, option, invocation);
}

// `word` is a family's name, with no member after it.
[[noreturn]] void refuseFamily(std::span<const Verb> verbs, const std::string& word) {
  std::vector<std::string> members;
  for (const Verb& verb : verbs) {
    if (familyOf(verb) == word) members.push_back(verb.name.substr(word.size() + 1));
  }
  throw UsageError("{0} needs one of {1} after it. See memwalk {0} --help.", word, listed(members));
}

}  // namespace

std::string_view helpOpening() { return kOverview; }
std::string_view helpOnTargets() { return kTargets; }

int dispatch(std::span<const Verb> verbs, std::vector<std::string> arguments) {
  const std::vector<const ReportType*> reportTypes = reportTypesOf(verbs);
  Invocation invocation{.reportTypes = reportTypes};
  if (const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
      dashes != arguments.end()) {
    invocation.command.emplace(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  const bool hasVerb =
      !arguments.empty() && std::any_of(verbs.begin(), verbs.end(), [&](const Verb& verb) {
        return familyOf(verb) == arguments.front();
      });
  const std::string first = arguments.empty() ? "" : arguments.front();
  const bool hasSecondWord = arguments.size() > 1 && !arguments[1].starts_with('-');
  const bool isGeneral =
      first == "-h" || first == "--help" || first == "--version" || first == "--json-schema";
  if (!hasVerb && !isGeneral) arguments.insert(arguments.begin(), verbs.front().name);

  CLI::App app(kOverview, "memwalk");
  app.formatter(std::make_shared<HelpLayout>());
  app.footer(kTargets);
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", "memwalk " MEMWALK_VERSION, "Show the version");
  app.add_flag_callback(
      "--json-schema",
      [&] {
        writeJsonSchema(reportTypes, std::cout);
        throw CLI::Success();
      },
      "Print the schema of the JSON reports");
  app.require_subcommand(0, 1);
  std::vector<std::string> names;
  for (const Verb& verb : verbs) {
    addVerb(verb, app, invocation);
    if (names.empty() || names.back() != familyOf(verb)) names.emplace_back(familyOf(verb));
  }

  // A first word that another follows is a verb, or else one of several processes.
  if (!hasVerb && !first.starts_with('-') && hasSecondWord && !namesProcesses(first))
    throw UsageError("'{}' is not a verb: there are {}. See memwalk --help.", first, listed(names));

  std::reverse(arguments.begin(), arguments.end());  // as CLI11 takes them
  try {
    app.parse(arguments);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    if (hasVerb && invocation.verb == nullptr) refuseFamily(verbs, first);
    const Verb* const verb = invocation.verb;
    if (verb != nullptr && verb->usage.ends_with("-- COMMAND") && !invocation.command) {
      throw UsageError("{}. The command goes after --. See memwalk {} --help.", error.what(),
                       verb->name);
    }
    throw UsageError("{}. See memwalk {} --help.", error.what(), verb != nullptr ? verb->name : "");
  }
  if (invocation.verb == nullptr) refuseFamily(verbs, first);
  // The server is built on the watch question, so the verb in that folder cannot call it.
  if (invocation.has("--listen")) return serveWatch(invocation);
  return invocation.verb->run(invocation);
}

}  // namespace memwalk::cli
