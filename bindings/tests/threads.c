// Threads from C. Run it on Linux, in the folder that make_models.py wrote.
#include <dirent.h>
#include <qmote.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "threads.c:%d\n", __LINE__), exit(1)))
#define OK(call) CHECK((call) == QMOTE_OK)

QMOTE_ALIGNED(64) static uint8_t bytes[1 << 14], arena[1 << 21];
static float input[8 * 64 * 64], alone[16 * 62 * 62], shared[16 * 62 * 62];
static qmote_threads threads;
static qmote_model model;
static qmote_instance instance;

static int running_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void run(float *output) {
  OK(qmote_write_input(&instance, 0, QMOTE_F32, NULL, input, sizeof input, NULL));
  OK(qmote_run(&instance, NULL));
  OK(qmote_read_output(&instance, 0, QMOTE_F32, output, sizeof alone, NULL));
}

static void check_bits(void) {
  memset(shared, 0, sizeof shared);
  run(shared);
  CHECK(memcmp(shared, alone, sizeof alone) == 0);
}

int main(void) {
  FILE *file = fopen("large.qmote", "rb");
  OK(qmote_model_init(&model, bytes, fread(bytes, 1, sizeof bytes, file), NULL));
  fclose(file);
  for (size_t i = 0; i < sizeof input / sizeof *input; i++) input[i] = (float)(i * 37 % 101) - 50;
  int before = running_threads();
  OK(qmote_instance_init(&instance, &model, arena, sizeof arena, NULL));
  run(alone);
  CHECK(running_threads() == before);

  qmote_error error;
  char message[128];
  CHECK(qmote_model_set_threads(&model, &threads, NULL) == QMOTE_NOT_INITIALIZED);
  CHECK(qmote_threads_init(NULL, 2, NULL) == QMOTE_NULL_ARGUMENT);
  CHECK(qmote_threads_init(&threads, 0, NULL) == QMOTE_THREADS_UNAVAILABLE);
  CHECK(qmote_threads_init(&threads, QMOTE_MAX_THREADS + 1, &error) == QMOTE_THREADS_UNAVAILABLE);
  CHECK(qmote_error_message(&error, message, sizeof message) && strstr(message, "65 threads"));
  qmote_threads_stop(&threads);
  qmote_threads_stop(NULL);

  for (size_t count = 4; count > 0; count--) {
    OK(qmote_threads_init(&threads, count, NULL));
    if (count == 4) CHECK(running_threads() == before + 3);
    OK(qmote_model_set_threads(&model, &threads, NULL));
    OK(qmote_instance_init(&instance, &model, arena, sizeof arena, NULL));
    for (int round = 0; round < 3; round++) check_bits();
    qmote_threads_stop(&threads);
    qmote_threads_stop(&threads);
    check_bits();
  }

  OK(qmote_model_set_threads(&model, NULL, NULL));
  memset(&threads, 0xff, sizeof threads);
  OK(qmote_instance_init(&instance, &model, arena, sizeof arena, NULL));
  check_bits();
  return 0;
}
