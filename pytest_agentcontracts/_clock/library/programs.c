/* A program that is started lives by the same page, even if it is given a scrubbed environment.
 *
 * These functions may run between vfork and exec, so they allocate on the stack alone.
 */
#include "page.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>

#define PRELOAD "LD_PRELOAD="

/* ../preload.py says what each is for. */
static const char *const names[] = {"AGENTCONTRACTS_CLOCK=", "BUN_FEATURE_FLAG_DISABLE_EPOLL_PWAIT2=", "UV_USE_IO_URING="};
#define NAMES (sizeof names / sizeof *names)

static char variables[NAMES][256];
static const char *library = "";

static const char *find(char *const environment[], const char *name) {
  for (; environment && *environment; environment++)
    if (strncmp(*environment, name, strlen(name)) == 0) return *environment;
  return NULL;
}

void remember_variables(void) {
  Dl_info own;
  if (dladdr(variables, &own)) library = own.dli_fname;
  for (size_t i = 0; i < NAMES; i++) snprintf(variables[i], sizeof *variables, "%s", find(environ, names[i]) ?: "");
}

static size_t count_of(char *const words[]) {
  size_t count = 0;
  while (words && words[count]) count++;
  return count;
}

static char *const *completed(char *const given[], char *room[], char *preload) {
  if (!FOLLOWS) return given;
  const char *theirs = find(given, PRELOAD);
  char **next = room;
  for (char *const *one = given; one && *one; one++)
    if (*one != theirs) *next++ = *one;
  for (size_t i = 0; i < NAMES; i++)
    if (*variables[i] && !find(given, names[i])) *next++ = variables[i];
  char *end = stpcpy(preload, theirs ?: PRELOAD);
  if (!strstr(preload, library)) stpcpy(stpcpy(end, theirs ? ":" : ""), library);
  *next++ = preload;
  *next = NULL;
  return room;
}

#define WITH(given, call) \
  char *room[count_of(given) + NAMES + 2], preload[strlen(find(given, PRELOAD) ?: PRELOAD) + strlen(library) + 2]; \
  char *const *whole = completed(given, room, preload); \
  return call

int execve(const char *path, char *const words[], char *const given[]) { WITH(given, NEXT(execve)(path, words, whole)); }

int execvpe(const char *name, char *const words[], char *const given[]) { WITH(given, NEXT(execvpe)(name, words, whole)); }

int fexecve(int file, char *const words[], char *const given[]) { WITH(given, NEXT(fexecve)(file, words, whole)); }

int execv(const char *path, char *const words[]) { return execve(path, words, environ); }

int execvp(const char *name, char *const words[]) { return execvpe(name, words, environ); }

#define SPAWN(name) \
  int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes, \
           char *const words[], char *const given[]) { \
    WITH(given, NEXT_OF("GLIBC_2.15", name)(pid, path, actions, attributes, words, whole)); \
  }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

#define LISTED(name, by_array, environment) \
  int name(const char *path, const char *first, ...) { \
    va_list rest; \
    size_t count = 1; \
    va_start(rest, first); \
    while (va_arg(rest, char *)) count++; \
    va_end(rest); \
    char *words[count + 1]; \
    words[0] = (char *)first; \
    va_start(rest, first); \
    for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char *); \
    char *const *given = environment; \
    va_end(rest); \
    return by_array(path, words, given); \
  }

LISTED(execl, execve, environ)
LISTED(execlp, execvpe, environ)
LISTED(execle, execve, va_arg(rest, char *const *))
