#pragma once

#include "base/error.hpp"
#include "report/report.hpp"

// What must hold of any answer, whatever the input was.
namespace memwalk::fuzz {

// Runs `step`, which may refuse its input.
template <class Step>
void unlessRefused(Step step) {
  try {
    step();
  } catch (const Error& error) {
    MEMWALK_CHECK(*error.what() != '\0');
  }
}

// Reads the JSON report of any verb.
Report readAnyReport(std::string_view text, const std::string& name);

// Writes it as text, in which nothing may act on a terminal.
void checkText(const Report& report);

// Writes it in every format that shows it. The JSON and the suppressions must read back.
void checkFormats(const Report& report);

}  // namespace memwalk::fuzz
