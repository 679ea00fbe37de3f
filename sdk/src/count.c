/* A QEMU plugin that prints the number of guest instructions executed, at exit. Given any
 * argument, it first prints each basic block: its offset in the program, its length and its runs.
 *
 * Distributions do not ship qemu-plugin.h, so the few calls that it needs are declared here. */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint64_t plugin_id;
struct block;
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_atexit_cb(plugin_id, void (*)(plugin_id, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);
uint64_t qemu_plugin_tb_vaddr(const struct block *);
uint64_t qemu_plugin_start_code(void);

int qemu_plugin_version = PLUGIN_VERSION;

static struct tally {
  uint64_t offset, length, runs;
  struct tally *next;
} *tallies;
static int lists_blocks;

static void on_execution(unsigned cpu, void *tally) { ((struct tally *)tally)->runs++; }

static void on_translation(plugin_id id, struct block *block) {
  struct tally *tally = malloc(sizeof *tally);
  if (!tally) abort();
  uint64_t offset = qemu_plugin_tb_vaddr(block) - (lists_blocks ? qemu_plugin_start_code() : 0);
  *tally = (struct tally){offset, qemu_plugin_tb_n_insns(block), 0, tallies};
  tallies = tally;
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0, tally);
}

static void report(plugin_id id, void *unused) {
  uint64_t executed = 0;
  for (struct tally *it = tallies; it; it = it->next) {
    executed += it->length * it->runs;
    if (lists_blocks)
      fprintf(stderr, "block: %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", it->offset, it->length, it->runs);
  }
  fprintf(stderr, "instructions: %" PRIu64 "\n", executed);
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
  lists_blocks = argc > 0;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_atexit_cb(id, report, NULL);
  return 0;
}
