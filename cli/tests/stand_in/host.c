// Preloaded, this shows a process the folder STAND_IN_ROOT in place of all that tells of a GPU, so
// that a test needs no privilege, and goes the same way on a host with a real one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name, type, ...) ((type(*)(const char *, ...))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

static const char *under_root(const char *path) {
  static __thread char moved[PATH_MAX];
  snprintf(moved, sizeof moved, "%s%s", getenv("STAND_IN_ROOT"), path);
  return moved;
}

static const char *shown(const char *path) {
  static const char *const starts[] = {"/proc/driver/", "/proc/self/mounts", "/sys/bus/", "/usr/lib/wsl/"};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
    if (!strncmp(path, starts[i], strlen(starts[i]))) return under_root(path);
  return strcmp(path, "/dev") ? path : under_root(path);
}

void *opendir(const char *path) { return REAL(opendir, void *, shown(path)); }

int open64(const char *path, int flags, int mode) { return REAL(open64, int, shown(path), flags, mode); }

// With no stand-in on the library path, the loader must not go on to a real driver.
void *dlopen(const char *name, int flags) {
  const char *stand_in = under_root("/lib/libcuda.so.1");
  int missing = name && !strcmp(name, "libcuda.so.1") && access(stand_in, F_OK);
  return REAL(dlopen, void *, missing ? stand_in : name, flags);
}
