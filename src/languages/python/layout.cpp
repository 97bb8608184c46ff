#include "languages/python/layout.hpp"

namespace memwalk::python {
namespace {

Layout::Thread threadLayout(unsigned minor) {
  if (minor <= 10) return {24, std::nullopt, 240};
  if (minor == 11) return {56, 8, 224};
  if (minor == 12) return {56, 0, 208};
  return {72, std::nullopt, minor <= 14 ? 208U : 232U};
}

Layout::Frame frameLayout(unsigned minor) {
  if (minor <= 9) return {24, 32, 104, 72, 360};
  if (minor == 10) return {24, 32, 96, 80, 352};
  if (minor == 11) return {48, 32, 56, 64, 72};
  return {8, 0, 56, 64, minor <= 13 ? 72U : 80U};
}

Layout::Code codeLayout(unsigned minor, bool isFreeThreaded) {
  if (minor <= 10) return {16, 40, 56, 72, 104, 112, 120, 0};
  if (minor == 11) return {56, 72, 24, 96, 112, 128, 136, 184};
  const uint64_t instructions = minor == 12 ? 192 : minor == 13 ? 200 : isFreeThreaded ? 216 : 208;
  return {52, 68, 24, 96, 112, 128, 136, instructions};
}

// Py_Version came with 3.11. Each release before it has a symbol that the last one lacks.
unsigned minorReleaseOf(const Module& module, const Image& image) {
  if (const std::optional<Range> version = module.exported("Py_Version"))
    return image.integer(version->start + 3, 1) == 3U
               ? static_cast<unsigned>(image.integer(version->start + 2, 1).value_or(0))
               : 0;
  if (module.exported("PyIter_Send")) return 10;
  if (module.exported("PyCMethod_New")) return 9;
  return module.exported("PyPickleBuffer_FromObject") ? 8 : 0;
}

}  // namespace

Layout Layout::of(unsigned minor, bool isFreeThreaded) {
  return {.minor = minor,
          .isFreeThreaded = isFreeThreaded,
          .shift = isFreeThreaded ? 16U : 0U,
          .thread = threadLayout(minor),
          .frame = frameLayout(minor),
          .frameInFrameObject = minor <= 12   ? 48U
                                : minor == 13 ? 64U
                                              : 72U,
          .frameInGenerator = minor == 11 ? 80U : 72U,
          .code = codeLayout(minor, isFreeThreaded),
          .function = minor <= 9 ? Function{16, 32, 40, 48} : Function{48, 56, 64, 72},
          .sharedKeys = minor == 9    ? 864U
                        : minor <= 11 ? 872U
                        : minor <= 14 ? 880U
                                      : 888U,
          .tupleItems = minor <= 13 ? 24U : 32U,
          .asciiText = minor <= 11 ? 48U : 40U,
          .traceback = minor <= 10 ? 32U : 40U};
}

std::optional<Runtime> findRuntime(const Program& program) {
  constexpr uint64_t kIsFreeThreaded = 16;  // in the offsets for debuggers, from 3.13
  const Image& image = *program.target.image;
  const Module* module = program.findModule("PyObject_Malloc");
  for (const Module& each : program.modules) {
    // A core without its files has no symbols.
    if (module == nullptr && each.name().find("python") != std::string::npos) module = &each;
  }
  if (module == nullptr) return std::nullopt;

  // A program that names a library's variable has the copy that is in use.
  const Module* executable = program.mainModule();
  const Module& owner =
      executable != nullptr && executable->exported("_PyRuntime") ? *executable : *module;
  Runtime runtime{module, owner.exported("_PyRuntime").value_or(Range()).start};
  const unsigned minor = minorReleaseOf(*module, image);
  if (runtime.state && image.wordBytes() == kWord && minor >= kOldestMinor && minor <= kNewestMinor)
    runtime.layout =
        Layout::of(minor, minor >= 13 && image.word(runtime.state + kIsFreeThreaded) == 1);
  return runtime;
}

}  // namespace memwalk::python
