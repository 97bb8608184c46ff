// Writes the man page and the shell completions, from the definitions that --help shows.
//
//   memwalk-manual DIRECTORY
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "analysis/target_spec.hpp"
#include "base/text.hpp"
#include "cli/parser.hpp"
#include "cli/verbs.hpp"

namespace memwalk::cli {
namespace {

std::string escaped(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char character : text) {
    const auto found = escapes.find(character);
    result += found == escapes.end() ? std::string_view(&character, 1) : found->second;
  }
  return result;
}

// No line can then be taken for a request.
std::string roff(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  return "\\&" + escaped(text, {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'\n', "\n\\&"}});
}

std::string asWritten(std::string_view text) {
  return fmt::format(".PP\n.nf\n{}\n.fi\n", roff(text));
}

std::string manPage(const std::vector<Verb>& verbs) {
  std::string page =
      ".TH MEMWALK 1 \"\" \"memwalk " MEMWALK_VERSION
      "\"\n.SH NAME\n"
      "memwalk \\- inspect the memory of a Linux process or core file\n.SH DESCRIPTION\n" +
      asWritten(helpOpening()) + asWritten(helpOnTargets()) + ".SH VERBS\n";
  for (const Verb& verb : verbs) {
    page += fmt::format(".SS \"{}\"\n{}.\n{}",
                        roff(fmt::format("memwalk {} [OPTIONS] {}", verb.name,
                                         verb.usage.empty() ? "TARGET" : verb.usage)),
                        roff(verb.summary), asWritten(verb.examples));
    for (const Option& option : verb.options) {
      page +=
          fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n",
                      roff((option.shortName.empty() ? "" : option.shortName + ", ") + option.name),
                      roff(option.valueName), roff(option.help));
    }
    if (!verb.footer.empty()) page += asWritten(verb.footer);
  }
  return page;
}

// The words that may come after "" or after a family's name, with what each is for.
std::map<std::string, std::map<std::string, std::string>> wordsAfter(
    const std::vector<Verb>& verbs) {
  std::map<std::string, std::map<std::string, std::string>> words;
  for (const Verb& verb : verbs) {
    std::string_view member = verb.name;
    const std::string first(takeUntil(member, ' '));
    words[""][first] = member.empty() ? verb.summary : "A family of verbs";
    if (!member.empty()) words[first][std::string(member)] = verb.summary;
  }
  return words;
}

std::string bashCompletion(const std::vector<Verb>& verbs) {
  std::string options;
  std::string choices;
  for (const Verb& verb : verbs) {
    std::string names = "--help";
    for (const Option& option : verb.options) {
      names += " " + option.name;
      if (option.valueName.empty()) continue;
      choices += fmt::format(
          "    '{0}:{1}'{2}) words='{3}' ;;\n", verb.name, option.name,
          option.shortName.empty() ? "" : fmt::format(" | '{}:{}'", verb.name, option.shortName),
          fmt::join(option.suggestions(), " "));
    }
    options += fmt::format("    '{0} '*) verb='{0}' words='{1}' ;;\n", verb.name, names);
  }
  std::string members;
  for (const auto& [family, words] : wordsAfter(verbs)) {
    std::string names;
    for (const auto& word : words) names += " " + word.first;
    members += fmt::format("    '{}') words='{}' ;;\n", family, names);
  }
  return fmt::format(R"sh(# shellcheck shell=bash
_memwalk() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before="${{COMP_WORDS[*]:1:COMP_CWORD-1}}" verb words
  COMPREPLY=()
  [[ " $before " != *' -- '* ]] || return 0
  # The shell makes a word of the colon.
  if [[ $before == *'unit :' || ($before == *unit && $word == :) ]]; then
    words=$(systemctl list-units --type=service --state=running --plain --no-legend 2>/dev/null |
      grep -o '^[[:alnum:]_.@-]*')
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{word#:}}")
    return 0
  fi
  case "$before " in
{0}    *) verb='{3}' words='--help --version' ;;
  esac
  [[ $word == -* ]] || case $before in
{1}    *) words=$(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]_.+-]*') ;;
  esac
  [[ $word == -* || -z $word ]] || words+=' {4}'
  case "$verb:${{COMP_WORDS[COMP_CWORD - 1]}}" in
{2}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  [[ $word == -* || -z $before || ${{COMP_WORDS[COMP_CWORD - 1]}} == -* ]] ||
    mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -f -- "$word")
  [[ ${{COMPREPLY[*]}} != *: ]] || compopt -o nospace 2>/dev/null || true
}}
complete -o default -o filenames -F _memwalk memwalk
)sh",
                     options, members, choices, verbs.front().name,
                     fmt::join(kServicePrefixes, " "));
}

std::string zshSpecification(const Option& option, const std::string& name) {
  const std::string action =
      !option.choices.empty()     ? fmt::format("({})", fmt::join(option.suggestions(), " "))
      : option.valueName == "DIR" ? "_directories"
      : option.valueName.starts_with("FILE") || option.valueName == "LOG" ? "_files"
                                                                          : " ";
  return shellQuoted(
      fmt::format("{}{}[{}]{}", option.repeats ? "*" : "", name,
                  escaped(option.help, {{'[', "\\["}, {']', "\\]"}, {':', "\\:"}}),
                  option.valueName.empty()
                      ? ""
                      : fmt::format(":{}:{}", escaped(option.valueName, {{':', "\\:"}}), action)));
}

std::string zshCompletion(const std::vector<Verb>& verbs) {
  std::string script =
      "#compdef memwalk\n\nlocal -a verbs\ncase \"${words[2,CURRENT-1]} \" in\n"
      "  (-- *|*' -- '*)\n    local skipped=${words[(i)--]}\n    shift $skipped words\n"
      "    (( CURRENT -= skipped ))\n    _normal ;;\n";
  for (const Verb& verb : verbs) {
    const size_t count = verb.name.find(' ') == std::string::npos ? 1 : 2;
    script +=
        fmt::format("  ('{0} '*)\n    shift {1} words\n    (( CURRENT -= {1} ))\n    _arguments",
                    verb.name, count);
    for (const Option& option : verb.options) {
      script += " \\\n      " + zshSpecification(option, option.name);
      if (!option.shortName.empty()) script += " " + zshSpecification(option, option.shortName);
    }
    script += fmt::format(" \\\n      '*:target:{{_pids; _files; compadd -S \"\" {}}}' ;;\n",
                          fmt::join(kServicePrefixes, " "));
  }
  for (const auto& [family, words] : wordsAfter(verbs)) {
    script += fmt::format("  ('{} ')\n    verbs=(", family);
    for (const auto& [word, summary] : words)
      script += "\n      " + shellQuoted(fmt::format("{}:{}", word, summary));
    script += ")\n    _describe verb verbs ;;\n";
  }
  return script + "  (*) _files ;;\nesac\n";
}

}  // namespace
}  // namespace memwalk::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace memwalk::cli;
  if (argc != 2) return 2;
  const std::vector<Verb> verbs = programVerbs();
  const auto save = [&](const char* name, const std::string& text) {
    std::ofstream out(std::filesystem::path(argv[1]) / name);
    return static_cast<bool>((out << text).flush());
  };
  return save("memwalk.1", manPage(verbs)) && save("memwalk.bash", bashCompletion(verbs)) &&
                 save("_memwalk", zshCompletion(verbs))
             ? 0
             : 1;
}
