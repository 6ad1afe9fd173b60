/* A plugin for qemu-user. Each time the program calls getppid, it prints the instructions run so far. */
#include <stdint.h>
#include <stdio.h>

/* From qemu-plugin.h, which distributions do not install. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void *callback, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);
size_t qemu_plugin_tb_n_insns(const void *block);

enum { GETPPID = 173 }; /* on aarch64 */
int qemu_plugin_version = API_VERSION;
static size_t count;

static void executed(unsigned cpu, void *n_instructions) { count += (size_t)n_instructions; }

static void translated(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void called(uint64_t id, unsigned cpu, int64_t number) {
    if (number == GETPPID) dprintf(1, "%zu\n", count);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
