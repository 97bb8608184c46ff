// Lets an archive that was built for glibc 2.38 or later link with an older one.
#include <stdlib.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
long __isoc23_strtol(const char* text, char** end, int base) { return strtol(text, end, base); }
