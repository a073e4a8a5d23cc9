/* What the tests need of the operating system. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include "common.h"
#include <stdint.h>
#include <unistd.h>

#ifdef _WIN32
#include <io.h>
#include <process.h>
#include <windows.h>

static inline int setenv(const char *name, const char *value, int overwrites) {
    return !overwrites && getenv(name) ? 0 : _putenv_s(name, value);
}

static inline int unsetenv(const char *name) { return _putenv_s(name, ""); }

/* The C runtime would make it in the drive's root. */
#define tmpfile() fopen(_tempnam(NULL, "weftcl"), "w+bD")

/* It reads through a handle of its own, since reading moves a handle's position. */
static inline ssize_t pread(int file, void *bytes, size_t count, long offset) {
    DWORD length = 0, sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE own = ReOpenFile((HANDLE)_get_osfhandle(file), GENERIC_READ, sharing, 0);
    SetFilePointer(own, offset, NULL, FILE_BEGIN);
    return ReadFile(own, bytes, count, &length, NULL) && CloseHandle(own) ? (ssize_t)length : -1;
}

static inline void keep_own_errors_apart(void) {}

static inline void run_as_child(char **arguments) {
    ((void (*)(int))((intptr_t)run_as_child + atoll(arguments[0])))(atoi(arguments[1]));
    exit(0);
}

/* Gives the exit status of a new process that runs `body`. That sees this one's environment, and no other variable. */
static inline int run_child(void (*body)(int), int argument) {
    char place[24], number[16];
    snprintf(place, sizeof place, "%lld", (long long)((intptr_t)body - (intptr_t)run_as_child));
    snprintf(number, sizeof number, "%d", argument);
    fflush(NULL);
    return (int)_spawnl(_P_WAIT, _pgmptr, "child", "--child", place, number, NULL);
}

#else
#include <sys/resource.h>
#include <sys/wait.h>

/* The test's messages then still go to standard error when its number leads elsewhere. */
static inline void keep_own_errors_apart(void) { stderr = fdopen(dup(STDERR_FILENO), "w"); }

static inline void run_as_child(char **arguments) { (void)arguments; }

static inline int run_child(void (*body)(int), int argument) {
    int status;
    fflush(NULL);
    pid_t child = fork();
    if (!child) body(argument), exit(0);
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static inline void set_limit(int resource, rlim_t value) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    REQUIRE(!setrlimit(resource, &limit));
}

/* Lets the process map this much more than it has now. */
static inline void cap_memory(size_t more) {
    size_t pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(sizes, "%zu", &pages) == 1 && !fclose(sizes));
    set_limit(RLIMIT_AS, pages * getpagesize() + more);
}
#endif

/* All that a file holds, until the next call. Others may be adding to it. */
static inline char *text_of(FILE *file) {
    static char text[16384];
    ssize_t length = pread(fileno(file), text, sizeof text - 1, 0);
    REQUIRE(length >= 0);
    text[length] = 0;
    return text;
}

#endif
