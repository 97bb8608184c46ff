// Makes the C and C++ libraries allocate for themselves. Its argument names one thing to keep.
#include <pwd.h>

#include <clocale>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>

static void* volatile kept;

int main(int argc, char** argv) {
  const std::string what = argc > 1 ? argv[1] : "";
  const std::time_t now = std::time(nullptr);
  std::cout << std::setlocale(LC_ALL, "C.UTF-8") << std::localtime(&now)->tm_year << '\n';
  std::cout << getpwuid(0)->pw_name << '\n';
  std::thread([] { std::puts(std::string(100, 'x').c_str()); }).join();
  if (what == "new") kept = new int;
  if (what == "strdup") kept = strdup("text");
  if (what == "string") kept = new std::string(100, 'x');
  if (what == "fopen") kept = std::fopen("/dev/null", "r");
}
