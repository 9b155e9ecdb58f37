/* Aborts when libuv is told to stop watching a descriptor that is closed already. By then the number can be another
 * file's, whose watch libuv would remove. */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <uv.h>

void uv_close(uv_handle_t *handle, uv_close_cb close_cb)
{
    __typeof__(uv_close) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "uv_close");
    uv_os_fd_t fd;
    assert(handle->type != UV_POLL || uv_fileno(handle, &fd) != 0 || fcntl(fd, F_GETFD) >= 0);
    real(handle, close_cb);
}
