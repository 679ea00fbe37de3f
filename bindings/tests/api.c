// The C API, used well and badly. Run it in the folder that make_models.py wrote.
#include <math.h>
#include <qmote.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOTAL_IMPLEMENTATION
#include "total.h"

#define CHECK(holds) check(holds, #holds, __LINE__)
#define OK(call) CHECK((call) == QMOTE_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && says(words))

QMOTE_ALIGNED(64) static uint8_t bytes[1 << 14], arena[1 << 16];
static size_t size;
static qmote_error error;
static qmote_model model;
static qmote_instance instance;
static float seven[64], scores[10];
static char message[256];

static void check(bool holds, const char *what, int line) {
  if (holds) return;
  qmote_error_message(&error, message, sizeof message);
  fprintf(stderr, "api.c:%d: %s\nthe last failure: %s\n", line, what, message);
  exit(1);
}

static bool says(const char *words) {
  return qmote_error_message(&error, message, sizeof message) && strstr(message, words);
}

static bool is(qmote_text text, const char *expected) {
  return text.length == strlen(expected) && memcmp(text.data, expected, text.length) == 0;
}

static size_t read_file(const char *path, void *buffer, size_t room) {
  FILE *file = fopen(path, "rb");
  CHECK(file != NULL);
  size_t length = fread(buffer, 1, room, file);
  fclose(file);
  return length;
}

static void load(const char *path) {
  size = read_file(path, bytes, sizeof bytes);
  OK(qmote_model_init(&model, bytes, size, &error));
  OK(qmote_instance_init(&instance, &model, arena, sizeof arena, &error));
}

static qmote_status write_seven(void) {
  return qmote_write_input(&instance, 0, QMOTE_F32, NULL, seven, sizeof seven, &error);
}

static void every_kernel_set_gives_the_hosts_bits_step_by_step(void) {
  load("digits.qmote");
  size_t sets = 0;
  for (const char *name; (name = qmote_available_kernels(sets)); sets++) {
    qmote_model_info info;
    OK(qmote_model_set_kernels(&model, name, &error));
    OK(qmote_model_describe(&model, &info, &error));
    CHECK(strcmp(info.kernels, name) == 0 && info.input_count == 1 && info.output_count == 1);
    OK(qmote_instance_init(&instance, &model, arena, info.arena_bytes, &error));
    OK(write_seven());
    int steps = 0;
    for (bool done = false; !done; steps++) OK(qmote_step(&instance, &done, &error));
    float output[10];
    OK(qmote_read_output(&instance, 0, QMOTE_F32, output, sizeof output, &error));
    CHECK(steps > 1 && memcmp(output, scores, sizeof scores) == 0);
  }
  CHECK(sets >= 2);
  FAILS(qmote_model_set_kernels(&model, "x", &error), QMOTE_KERNELS_UNAVAILABLE, "portable");
}

static void sizes_vary_within_their_bounds(void) {
  load("types.qmote");
  qmote_tensor_info info;
  OK(qmote_model_describe_input(&model, 0, &info, &error));
  CHECK(is(info.name, "x") && is(info.alias, "") && info.rank == 2 && info.scale == 0);
  CHECK(info.dimensions[0].variable && info.dimensions[0].bound == 4);
  CHECK(is(info.dimensions[0].name, "n") && !info.dimensions[1].variable);
  FAILS(qmote_quantize(&info, seven, arena, 1, &error), QMOTE_WRONG_TYPE, "codes");

  void *data;
  qmote_shape shape = {2, {5, 3}};
  FAILS(qmote_input(&instance, 0, QMOTE_F32, NULL, &data, NULL, &error), QMOTE_WRONG_SHAPE, "give");
  FAILS(qmote_input(&instance, 0, QMOTE_F32, &shape, &data, NULL, &error), QMOTE_WRONG_SHAPE, "4");
  shape.rank = 99;
  FAILS(qmote_input(&instance, 0, QMOTE_F32, &shape, &data, NULL, &error), QMOTE_WRONG_SHAPE, "99");

  const qmote_type types[] = {QMOTE_F16, QMOTE_I8,   QMOTE_U8, QMOTE_I32,
                              QMOTE_I64, QMOTE_BOOL, QMOTE_I16};
  for (size_t i = 0, length; i < 7; i++) {
    OK(qmote_model_describe_output(&model, i + 1, &info, &error));
    OK(qmote_input(&instance, i + 1, types[i], NULL, &data, &length, &error));
    CHECK(info.element == types[i] && length == 2 * qmote_type_bytes(types[i]));
    memset(data, 0, length);
  }
  float values[6] = {1, 2, 3, 4, 5, 6};
  shape = (qmote_shape){2, {2, 3}};
  OK(qmote_write_input(&instance, 0, QMOTE_F32, &shape, values, sizeof values, &error));
  OK(qmote_run(&instance, &error));
  memset(&shape, 0, sizeof shape);
  OK(qmote_output_shape(&instance, 0, &shape, &error));
  OK(qmote_read_output(&instance, 0, QMOTE_F32, values, sizeof values, &error));
  CHECK(shape.rank == 2 && shape.sizes[0] == 2 && shape.sizes[1] == 3 && values[5] == -6);
}

static float add(float value) {
  float values[TOTAL_INPUT_0_LENGTH] = {0, value};
  OK(qmote_write_input(&instance, 0, TOTAL_INPUT_0_TYPE, NULL, values, sizeof values, &error));
  OK(qmote_run(&instance, &error));
  OK(qmote_read_output(&instance, 0, TOTAL_OUTPUT_0_TYPE, values, sizeof values, &error));
  return -values[1];
}

static void state_carries_over_until_a_reset(void) {
  OK(total_model_init(&model, &error));
  OK(qmote_instance_init(&instance, &model, arena, TOTAL_ARENA_BYTES, &error));
  CHECK(add(1) == 1 && add(2) == 3);
  OK(qmote_reset(&instance, &error));
  CHECK(add(5) == 5);

  QMOTE_ALIGNED(QMOTE_ARENA_ALIGNMENT) static uint8_t kept[TOTAL_STATE_BYTES];
  qmote_state state;
  OK(qmote_state_init(&state, &model, kept, sizeof kept, &error));
  for (int turn = 1; turn <= 3; turn++) {
    memset(arena, 0xff, sizeof arena);
    OK(qmote_instance_resume(&instance, &state, arena, TOTAL_SCRATCH_BYTES, &error));
    CHECK(add(1) == turn);
  }
  FAILS(qmote_model_init_with_operators(&model, total_model_bytes, TOTAL_MODEL_BYTES, NULL, NULL, 0,
                                        &error),
        QMOTE_UNSUPPORTED, "lacks");
}

static void codes_have_aliases_and_values(void) {
  load("codes.qmote");
  size_t index = 9;
  qmote_tensor_info in, out;
  OK(qmote_model_find_input(&model, "level", &index, &error));
  OK(qmote_model_describe_input(&model, index, &in, &error));
  OK(qmote_model_find_output(&model, "call:0", &index, &error));
  OK(qmote_model_describe_output(&model, index, &out, &error));
  CHECK(is(out.alias, "result") && in.scale == 0.5f && in.zero_point == -3);

  float values[6] = {0.25f, -0.25f, 0.2f, 1000, -1000, NAN};
  const int8_t expected[6] = {-2, -4, -3, 127, -128, -3};
  const float rounded[6] = {0.5f, -0.5f, 0, 65, -62.5f, 0};
  void *codes;
  const void *result;
  OK(qmote_input(&instance, 0, QMOTE_I8, NULL, &codes, NULL, &error));
  OK(qmote_quantize(&in, values, codes, 6, &error));
  CHECK(memcmp(codes, expected, 6) == 0);
  OK(qmote_dequantize(&in, codes, values, 6, &error));
  CHECK(memcmp(values, rounded, sizeof values) == 0);
  OK(qmote_run(&instance, &error));
  OK(qmote_output(&instance, 0, QMOTE_U8, &result, NULL, &error));
  OK(qmote_dequantize(&out, result, values, 6, &error));
  CHECK(memcmp(values, rounded, sizeof values) == 0);
}

static void misuse_gives_a_status(void) {
  load("digits.qmote");
  float room[11];
  qmote_tensor_info info;
  FAILS(qmote_model_find_input(&model, "ink", &size, &error), QMOTE_NO_SUCH_TENSOR, "'ink'");
  FAILS(qmote_model_find_output(&model, "\xff", &size, &error), QMOTE_NO_SUCH_TENSOR, "UTF-8");
  FAILS(qmote_model_describe_input(&model, 1, &info, &error), QMOTE_NO_SUCH_TENSOR, "has 1");
  FAILS(qmote_run(&instance, &error), QMOTE_INPUT_MISSING, "'pixels'");
  FAILS(qmote_read_output(&instance, 0, QMOTE_F32, room, 40, &error), QMOTE_NO_OUTPUTS, "now");
  FAILS(qmote_write_input(&instance, 0, QMOTE_I8, NULL, room, 4, &error), QMOTE_WRONG_TYPE, "f32");
  FAILS(qmote_write_input(&instance, 0, -1, NULL, room, 4, &error), QMOTE_WRONG_TYPE, "-1");
  FAILS(qmote_write_input(&instance, 0, QMOTE_F32, NULL, room, 4, &error), QMOTE_WRONG_SIZE, "256");
  FAILS(qmote_run(&instance, &error), QMOTE_INPUT_MISSING, "'pixels'");
  OK(write_seven());
  OK(qmote_run(&instance, &error));
  FAILS(qmote_read_output(&instance, 0, QMOTE_F32, room, 44, &error), QMOTE_WRONG_SIZE, "40");
  const float nan[64] = {NAN};
  OK(qmote_write_input(&instance, 0, QMOTE_F32, NULL, nan, sizeof nan, &error));
  FAILS(qmote_run(&instance, &error), QMOTE_BAD_VALUE, "NaN");

  FAILS(qmote_instance_init(&instance, &model, arena, 1, &error), QMOTE_ARENA_TOO_SMALL, "needs");
  FAILS(qmote_instance_init(&instance, &model, arena + 4, 999, &error), QMOTE_MISALIGNED, "16");
  FAILS(qmote_run(&instance, &error), QMOTE_NOT_INITIALIZED, "init");
  FAILS(qmote_model_init(&model, bytes, SIZE_MAX, &error), QMOTE_WRONG_SIZE, "larger");
  FAILS(qmote_model_init(&model, bytes, size - 1, &error), QMOTE_DAMAGED, "cut short");
  FAILS(qmote_model_init(&model, "model.onnx", 10, &error), QMOTE_NOT_A_MODEL, "qmote pack");
  FAILS(qmote_model_verify(&model, &error), QMOTE_NOT_INITIALIZED, "init");
}

static void every_null_gives_a_status(void) {
  load("codes.qmote");
  qmote_tensor_info info;
  qmote_model_info facts;
  qmote_model other;
  qmote_instance second;
  qmote_state state;
  qmote_shape shape;
  qmote_operator_slot slot;
  const qmote_operator *none = NULL;
  void *in;
  const void *out;
  bool done;
  size_t at;
  OK(qmote_model_describe_input(&model, 0, &info, &error));
  OK(qmote_write_input(&instance, 0, QMOTE_I8, NULL, "codes", 6, &error));
  OK(qmote_run(&instance, &error));
  const qmote_status statuses[] = {
      qmote_model_init(NULL, bytes, size, NULL),
      qmote_model_init(&other, NULL, size, NULL),
      qmote_model_init_with_operators(&other, bytes, size, NULL, &slot, 1, NULL),
      qmote_model_init_with_operators(&other, bytes, size, &none, &slot, 1, NULL),
      qmote_model_init_with_operators(&other, bytes, size, &none, NULL, 1, NULL),
      qmote_model_init_without_checksum(NULL, bytes, size, NULL),
      qmote_model_init_without_checksum(&other, NULL, size, NULL),
      qmote_model_verify(NULL, NULL),
      qmote_model_set_kernels(NULL, "portable", NULL),
      qmote_model_set_kernels(&model, NULL, NULL),
      qmote_model_describe(NULL, &facts, NULL),
      qmote_model_describe(&model, NULL, NULL),
      qmote_model_describe_input(NULL, 0, &info, NULL),
      qmote_model_describe_input(&model, 0, NULL, NULL),
      qmote_model_describe_output(NULL, 0, &info, NULL),
      qmote_model_describe_output(&model, 0, NULL, NULL),
      qmote_model_find_input(NULL, "level", &at, NULL),
      qmote_model_find_input(&model, NULL, &at, NULL),
      qmote_model_find_input(&model, "level", NULL, NULL),
      qmote_model_find_output(&model, NULL, &at, NULL),
      qmote_instance_init(NULL, &model, arena, sizeof arena, NULL),
      qmote_instance_init(&second, NULL, arena, sizeof arena, NULL),
      qmote_instance_init(&second, &model, NULL, sizeof arena, NULL),
      qmote_state_init(NULL, &model, arena, sizeof arena, NULL),
      qmote_state_init(&state, NULL, arena, sizeof arena, NULL),
      qmote_instance_resume(&second, NULL, arena, sizeof arena, NULL),
      qmote_input(NULL, 0, QMOTE_I8, NULL, &in, NULL, NULL),
      qmote_input(&instance, 0, QMOTE_I8, NULL, NULL, NULL, NULL),
      qmote_write_input(NULL, 0, QMOTE_I8, NULL, seven, 6, NULL),
      qmote_write_input(&instance, 0, QMOTE_I8, NULL, NULL, 6, NULL),
      qmote_run(NULL, NULL),
      qmote_step(NULL, &done, NULL),
      qmote_step(&instance, NULL, NULL),
      qmote_reset(NULL, NULL),
      qmote_output(NULL, 0, QMOTE_U8, &out, NULL, NULL),
      qmote_output(&instance, 0, QMOTE_U8, NULL, NULL, NULL),
      qmote_read_output(NULL, 0, QMOTE_U8, message, 6, NULL),
      qmote_read_output(&instance, 0, QMOTE_U8, NULL, 6, NULL),
      qmote_output_shape(NULL, 0, &shape, NULL),
      qmote_output_shape(&instance, 0, NULL, NULL),
      qmote_quantize(NULL, seven, message, 1, NULL),
      qmote_quantize(&info, NULL, message, 1, NULL),
      qmote_quantize(&info, seven, NULL, 1, NULL),
      qmote_dequantize(&info, NULL, seven, 1, NULL),
      qmote_dequantize(&info, message, NULL, 1, NULL),
  };
  for (at = 0; at < sizeof statuses / sizeof *statuses; at++)
    CHECK(statuses[at] == QMOTE_NULL_ARGUMENT);
}

static void messages_are_cut_at_a_whole_character(void) {
  load("digits.qmote");
  CHECK(qmote_model_find_input(&model, "\xc3\xa9", &size, &error) == QMOTE_NO_SUCH_TENSOR);
  size_t length = qmote_error_message(&error, NULL, 0);
  CHECK(says("\xc3\xa9") && strlen(message) == length);
  size_t before = (size_t)(strchr(message, '\xc3') - message);
  CHECK(qmote_error_message(&error, message, before + 2) == length && strlen(message) == before);
  CHECK(qmote_error_message(NULL, message, sizeof message) && strstr(message, "no failure"));
  CHECK(strstr(qmote_status_message(QMOTE_DAMAGED), "damaged") && *qmote_status_message(-7));
  CHECK(atoi(qmote_version()) == QMOTE_VERSION_MAJOR);
}

static void only_a_call_that_says_so_skips_the_checksum(void) {
  load("digits.qmote");
  bytes[size / 2] ^= 1;
  FAILS(qmote_model_init(&model, bytes, size, &error), QMOTE_DAMAGED, "checksum");
  FAILS(qmote_model_init_with_operators(&model, bytes, size, NULL, NULL, 0, &error), QMOTE_DAMAGED,
        "checksum");
  OK(qmote_model_init_without_checksum(&model, bytes, size, &error));
  FAILS(qmote_model_verify(&model, &error), QMOTE_DAMAGED, "checksum");
  FAILS(qmote_model_init_with_operators_without_checksum(&model, bytes, size, NULL, NULL, 0, &error),
        QMOTE_UNSUPPORTED, "lacks");
}

static void damage_to_any_byte_is_reported_and_crashes_nothing(void) {
  load("digits.qmote");
  OK(qmote_model_verify(&model, &error));
  for (size_t at = 0; at < size; at++) {
    bytes[at] ^= 0x84;
    CHECK(qmote_model_init(&model, bytes, size, &error) != QMOTE_OK);
    if (qmote_model_init_without_checksum(&model, bytes, size, &error) == QMOTE_OK) {
      qmote_tensor_info info;
      CHECK(qmote_model_verify(&model, &error) == QMOTE_DAMAGED);
      qmote_model_describe_input(&model, 0, &info, &error);
      qmote_instance_init(&instance, &model, arena, sizeof arena, &error);
      write_seven();
      qmote_run(&instance, &error);
    }
    bytes[at] ^= 0x84;
  }
}

static void a_stream_gives_the_hosts_results_in_blocks_of_any_length(void) {
  static int16_t sound[1 << 16];
  int8_t expected[256], found;
  size_t length = read_file("word.i16", sound, sizeof sound) / sizeof *sound, results = 0;
  size_t wanted = read_file("word.i8", expected, sizeof expected);
  qmote_audio_info audio;
  bool ready;
  load("word.qmote");
  OK(qmote_model_describe_audio(&model, &audio, &error));
  CHECK(audio.sample_rate == 16000 && audio.interval == 160 && audio.padding == 0);
  OK(qmote_instance_init(&instance, &model, arena, sizeof arena, &error));
  const int16_t *samples = sound;
  for (size_t block = 0; samples < sound + length; block = (block + 97) % 500) {
    size_t left = (size_t)(sound + length - samples), count = block < left ? block : left;
    for (;;) {
      OK((block % 2 ? qmote_listen : qmote_feed)(&instance, &samples, &count, &ready, &error));
      if (!ready) break;
      if (block % 2 == 0) OK(qmote_run(&instance, &error));
      CHECK((size_t)(samples - sound) == audio.first_result + results * audio.interval);
      OK(qmote_read_output(&instance, 0, QMOTE_I8, &found, 1, &error));
      CHECK(results < wanted && found == expected[results++]);
    }
    CHECK(count == 0);
  }
  CHECK(results == wanted);
  FAILS(qmote_listen(&instance, NULL, &length, &ready, &error), QMOTE_NULL_ARGUMENT, "NULL");
  FAILS(qmote_listen(&instance, &samples, NULL, &ready, &error), QMOTE_NULL_ARGUMENT, "NULL");
  load("digits.qmote");
  FAILS(qmote_model_describe_audio(&model, &audio, &error), QMOTE_NO_SUCH_TENSOR, "--audio");
}

int main(void) {
  CHECK(read_file("seven.f32", seven, sizeof seven) == sizeof seven);
  CHECK(read_file("scores.f32", scores, sizeof scores) == sizeof scores);
  every_kernel_set_gives_the_hosts_bits_step_by_step();
  sizes_vary_within_their_bounds();
  state_carries_over_until_a_reset();
  a_stream_gives_the_hosts_results_in_blocks_of_any_length();
  codes_have_aliases_and_values();
  misuse_gives_a_status();
  every_null_gives_a_status();
  messages_are_cut_at_a_whole_character();
  only_a_call_that_says_so_skips_the_checksum();
  damage_to_any_byte_is_reported_and_crashes_nothing();
  return 0;
}
