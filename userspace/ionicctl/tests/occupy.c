// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// usage: occupy PIPELINE_MASK QPS PAGES COMMAND...
// Holds QPs and a region of small pages on ionic_0 while a command runs.
#include <err.h>
#include <infiniband/ionic_dv.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
    if (argc < 5) errx(2, "too few arguments");
    struct ibv_device** device = ibv_get_device_list(NULL);
    while (strcmp(ibv_get_device_name(*device), "ionic_0") != 0) ++device;
    struct ibv_context* context = ibv_open_device(*device);
    struct ibv_pd* pd = ibv_alloc_pd(context);
    struct ibv_cq* cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    ionic_dv_pd_set_udma_mask(pd, strtol(argv[1], NULL, 0));
    struct ibv_qp_init_attr wanted = {.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
    for (long left = strtol(argv[2], NULL, 0); left > 0; --left)
        if (!ibv_create_qp(pd, &wanted)) err(2, "ibv_create_qp");

    const size_t size = strtol(argv[3], NULL, 0) * getpagesize();
    void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    if (!ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE)) err(2, "ibv_reg_mr");

    if (fork() == 0) {
        execvp(argv[4], argv + 4);
        err(2, "%s", argv[4]);
    }
    int status = 0;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
