#pragma once

#include <iosfwd>

#include "questions/leaks/leaks_report.hpp"
#include "report/formats.hpp"

namespace memwalk {

void writeValgrindXml(const LeaksReport& leaks, const Presentation& presentation,
                      std::ostream& out);
bool isOurValgrindXml(std::string_view text);
inline constexpr Format kValgrindXml{
    .name = "valgrind-xml", .extension = ".xml", .recognises = isOurValgrindXml};

// Memcheck's text, which CTest reads.
void writeValgrindLog(const LeaksReport& leaks, const Presentation& presentation,
                      std::ostream& out);
bool isOurValgrindLog(std::string_view text);
inline constexpr Format kValgrindLog{
    .name = "valgrind", .extension = ".valgrind", .recognises = isOurValgrindLog};

// "16 bytes in 1 blocks are definitely lost in loss record 1 of 3"
std::string describeLossRecord(const LeakGroup& group, size_t position, size_t count);

void writeSuppressions(const LeaksReport& leaks, const Presentation& presentation,
                       std::ostream& out);
bool isGeneratedSuppressions(std::string_view text);
inline constexpr Format kSuppressions{
    .name = "suppressions", .extension = ".supp", .recognises = isGeneratedSuppressions};

// Valgrind's entry if the group has a stack, and else a rule by type or size.
std::string suppressionFor(const LeakGroup& group);

}  // namespace memwalk
