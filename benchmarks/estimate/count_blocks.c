// A plugin for qemu-user 7.2 that counts the blocks of code that a program of one thread runs, and
// their misses in two levels of cache.
//
// The program calls getppid() before and after what is to be counted. Each such span is appended to
// the file `out`, and ends with an empty line. A line describes one block: its distance from the
// program's first code, how often it ran, its misses at each level, and its instructions in hex.

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian has no header for qemu's interface.
typedef struct Translation Translation;
typedef struct Instruction Instruction;
// NOLINTBEGIN(readability-identifier-naming)
uint64_t qemu_plugin_start_code(void);
uint64_t qemu_plugin_tb_vaddr(const Translation*);
size_t qemu_plugin_tb_n_insns(const Translation*);
Instruction* qemu_plugin_tb_get_insn(const Translation*, size_t);
size_t qemu_plugin_insn_size(const Instruction*);
const void* qemu_plugin_insn_data(const Instruction*);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, Translation*));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t));
void qemu_plugin_register_vcpu_tb_exec_inline(Translation*, int operation, void*, uint64_t);
void qemu_plugin_register_vcpu_mem_cb(Instruction*, void (*)(unsigned, uint32_t, uint64_t, void*),
                                      int flags, int directions, void*);
// NOLINTEND(readability-identifier-naming)
enum { kAdd = 0, kNoRegisters = 0, kLoadsAndStores = 3 };

// NOLINTNEXTLINE(misc-use-internal-linkage): qemu reads it.
int qemu_plugin_version = 1;

enum { kLevels = 2, kWays = 8, kLineBytes = 64 };

typedef struct Block {
  struct Block* earlier;
  int64_t place;
  uint64_t runs;
  uint64_t misses[kLevels];
  size_t size;
  unsigned char code[];
} Block;

// Each set lists its lines from the latest used to the oldest.
typedef struct {
  uint64_t (*sets)[kWays];
  uint64_t set_count;
} Cache;

static Block* latest_block;
static Cache caches[kLevels];
static FILE* out;
static int64_t mark;
static bool is_counting;

static bool Touch(const Cache* cache, uint64_t line) {
  uint64_t* set = cache->sets[line & (cache->set_count - 1)];
  uint64_t moved = line;
  for (int way = 0; way < kWays; ++way) {
    const uint64_t held = set[way];
    set[way] = moved;
    if (held == line) return true;
    moved = held;
  }
  return false;
}

static void OnAccess(unsigned processor, uint32_t kind, uint64_t address, void* block) {
  (void)processor, (void)kind;
  for (int level = 0; level < kLevels && !Touch(&caches[level], address / kLineBytes); ++level) {
    ++((Block*)block)->misses[level];
  }
}

static void OnTranslation(uint64_t plugin, Translation* translation) {
  (void)plugin;
  enum { kLongestInstruction = 16 };
  const size_t count = qemu_plugin_tb_n_insns(translation);
  Block* block = calloc(1, sizeof(Block) + count * kLongestInstruction);
  if (block == NULL) abort();
  block->place = (int64_t)(qemu_plugin_tb_vaddr(translation) - qemu_plugin_start_code());
  for (size_t index = 0; index < count; ++index) {
    Instruction* instruction = qemu_plugin_tb_get_insn(translation, index);
    const size_t size = qemu_plugin_insn_size(instruction);
    memcpy(block->code + block->size, qemu_plugin_insn_data(instruction), size);
    block->size += size;
    qemu_plugin_register_vcpu_mem_cb(instruction, OnAccess, kNoRegisters, kLoadsAndStores, block);
  }
  qemu_plugin_register_vcpu_tb_exec_inline(translation, kAdd, &block->runs, 1);
  block->earlier = latest_block;
  latest_block = block;
}

static void OnSystemCall(uint64_t plugin, unsigned processor, int64_t number) {
  (void)plugin, (void)processor;
  if (number != mark) return;
  for (Block* block = latest_block; block != NULL; block = block->earlier) {
    if (is_counting && block->runs > 0) {
      fprintf(out, "%" PRId64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " ", block->place, block->runs,
              block->misses[0], block->misses[1]);
      for (size_t at = 0; at < block->size; ++at) fprintf(out, "%02x", block->code[at]);
      fputc('\n', out);
    }
    block->runs = block->misses[0] = block->misses[1] = 0;
  }
  if (is_counting) fputc('\n', out);
  fflush(out);
  is_counting = !is_counting;
}

// The arguments are out=FILE, mark=SYSTEM_CALL, first=KIB and second=KIB, in that order. The sizes
// are powers of two.
// NOLINTNEXTLINE(misc-use-internal-linkage,readability-identifier-naming): qemu calls it.
int qemu_plugin_install(uint64_t plugin, const void* system, int count, char** arguments) {
  (void)system;
  if (count != 2 + kLevels) return 1;
  out = fopen(strchr(arguments[0], '=') + 1, "a");
  if (out == NULL) return 1;
  mark = strtoll(strchr(arguments[1], '=') + 1, NULL, 10);
  for (int level = 0; level < kLevels; ++level) {
    Cache* cache = &caches[level];
    cache->set_count =
        strtoull(strchr(arguments[2 + level], '=') + 1, NULL, 10) * 1024 / kLineBytes / kWays;
    cache->sets = calloc(cache->set_count, sizeof(*cache->sets));
    if (cache->sets == NULL) return 1;
  }
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, OnTranslation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, OnSystemCall);
  return 0;
}
