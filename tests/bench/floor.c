// The least that a watcher like dirwatch can do: it reads the same events, with a pause between two
// reads, and for each close makes one statx and prints one line. Usage: floor MICROSECONDS DIR

#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const int fd = inotify_init();
  const uint32_t mask = IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF |
                        IN_CLOSE_WRITE | IN_MODIFY | IN_ATTRIB | IN_EXCL_UNLINK;
  if (argc != 3 || inotify_add_watch(fd, argv[2], mask) < 0) return 1;
  fputs("Watches established.\n", stderr);

  _Alignas(struct inotify_event) static char events[1024 * 1024];
  const int pause = atoi(argv[1]);
  for (ssize_t size; (size = read(fd, events, sizeof events)) > 0;) {
    for (const char* at = events; at < events + size;) {
      const struct inotify_event* event = (const struct inotify_event*)at;
      at += sizeof *event + event->len;
      if ((event->mask & IN_CLOSE_WRITE) == 0) continue;
      char path[PATH_MAX];
      struct statx info;
      snprintf(path, sizeof path, "%s/%s", argv[2], event->name);
      if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &info) == 0) {
        puts(path);
      }
    }
    fflush(stdout);
    if (pause > 0) usleep(pause);
  }
  return 1;
}
