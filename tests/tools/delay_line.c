/* delay_line DEVICE MILLISECONDS: gives each packet that is routed into a TUN device back to it, that much later. It
 * stands in for netem, which not every kernel has. Prints a line once it is ready. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { PACKETS_MAX = 4096, PACKET_SIZE_MAX = 1500 };

static struct packet {
    int64_t due_us;
    size_t len;
    uint8_t bytes[PACKET_SIZE_MAX];
} ring[PACKETS_MAX];

static int64_t now_us(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int open_device(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    return fd >= 0 && ioctl(fd, TUNSETIFF, &request) == 0 ? fd : -1;
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open_device(argv[1]) : -1;
    if (fd < 0) {
        perror("delay_line DEVICE MILLISECONDS");
        return 1;
    }
    int64_t delay_us = (int64_t)(1000 * strtod(argv[2], NULL));
    puts("ready");
    fflush(stdout);
    for (size_t taken = 0, given = 0;;) {
        struct packet *oldest = &ring[given % PACKETS_MAX], *newest = &ring[taken % PACKETS_MAX];
        int64_t wait_us = given < taken ? oldest->due_us - now_us() : INT32_MAX;
        if (wait_us <= 0) {
            if (write(fd, oldest->bytes, oldest->len) < 0)
                perror("a packet is lost");
            given++;
            continue;
        }
        struct pollfd device = {.fd = fd, .events = taken - given < PACKETS_MAX ? POLLIN : 0};
        if (ppoll(&device, 1, &(struct timespec){wait_us / 1000000, wait_us % 1000000 * 1000}, NULL) <= 0)
            continue;
        ssize_t len = read(fd, newest->bytes, sizeof newest->bytes);
        if (len < 0)
            return 1;
        newest->len = (size_t)len;
        newest->due_us = now_us() + delay_us;
        taken++;
    }
}
