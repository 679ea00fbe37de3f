// qmote: runs quantized neural networks with no heap, and gives the same bits on every CPU.
//
// The caller owns all memory, so there is nothing to free, and only threads to stop. A function
// that can fail returns a status and, unless its last argument is NULL, leaves the details of a
// failure there. Any other NULL is QMOTE_NULL_ARGUMENT, unless the function says what it means.
//
// Any number of threads can share a model. An instance is for one thread at a time.
//
// This file is made from the source: `UPDATE_HEADER=1 cargo test -p qmote-c`.

#ifndef QMOTE_H
#define QMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Aligns a variable: `QMOTE_ALIGNED(QMOTE_ARENA_ALIGNMENT) static uint8_t arena[1024];`
#if defined(_MSC_VER)
#define QMOTE_ALIGNED(bytes) __declspec(align(bytes))
#else
#define QMOTE_ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif

// The version of this header.
#define QMOTE_VERSION_MAJOR 0

// Its second number.
#define QMOTE_VERSION_MINOR 1

// Its third number.
#define QMOTE_VERSION_PATCH 0

// A model's bytes must start at a multiple of this. A multiple of 64 is a little faster.
#define QMOTE_MODEL_ALIGNMENT 4

// An arena, a state buffer and a scratch buffer must start at a multiple of this.
#define QMOTE_ARENA_ALIGNMENT 16

// The most dimensions that a tensor can have.
#define QMOTE_MAX_RANK 8

// The most threads that can share a run.
#define QMOTE_MAX_THREADS 64

// The code behind one feature of the file format. The static library has `qmote_operator_N` for
// feature N.
typedef struct qmote_operator qmote_operator;

// QMOTE_OK, or what kind of failure. Later versions may add kinds.
typedef int32_t qmote_status;

// The details of a failure. A call that succeeds leaves it as it was.
typedef struct qmote_error {
  uint64_t private_[20];
} qmote_error;

// A packed model. It can be copied, and it points into the model's bytes.
typedef struct qmote_model {
  size_t private_[16];
} qmote_model;

// What a model has and needs.
typedef struct qmote_model_info {
  // The number of inputs.
  size_t input_count;
  // The number of outputs.
  size_t output_count;
  // All the working memory of an instance besides the stack: its state, then its scratch.
  size_t arena_bytes;
  // The part of the arena that carries over from run to run; 0 unless the model streams.
  size_t state_bytes;
  // The part that is needed only from the first input to the last output.
  size_t scratch_bytes;
  // The name of the kernel set that runs it, in static memory.
  const char *kernels;
  size_t private_[8];
} qmote_model_info;

// UTF-8 that lies in the model or in the library, with no zero after it. Print it with
// `printf("%.*s", (int)text.length, text.data)`.
typedef struct qmote_text {
  // Never NULL.
  const char *data;
  // In bytes.
  size_t length;
} qmote_text;

// The type of a tensor's elements. Later versions may add types.
typedef int32_t qmote_type;

// What is known of one dimension before a run.
typedef struct qmote_dimension {
  // The size, or the largest size if it varies.
  size_t bound;
  // Whether it can have any size from 0 to the bound.
  bool variable;
  // The model's name for a variable size; empty if that is computed from others.
  struct qmote_text name;
} qmote_dimension;

// An input or an output of a model.
typedef struct qmote_tensor_info {
  // Its name in the source model.
  struct qmote_text name;
  // A second name that finds it, or empty: for a TFLite model, that in its signature.
  struct qmote_text alias;
  // The type of its elements.
  qmote_type element;
  // Positive if the elements are statically quantized, and else 0.
  float scale;
  // A quantized value `q` stands for `scale * (q - zero_point)`.
  int32_t zero_point;
  // The number of dimensions.
  size_t rank;
  // Outermost first.
  struct qmote_dimension dimensions[QMOTE_MAX_RANK];
  size_t private_[8];
} qmote_tensor_info;

// A model with its working memory. It can be moved, and it points into the model's bytes and the
// arena, but not to the `qmote_model`.
typedef struct qmote_instance {
  size_t private_[40];
} qmote_instance;

// The streaming state of a model, kept apart so that models can take turns on one scratch buffer.
typedef struct qmote_state {
  size_t private_[24];
} qmote_state;

// The actual size of each dimension of a tensor.
typedef struct qmote_shape {
  // The number of dimensions.
  size_t rank;
  // Outermost first.
  size_t sizes[QMOTE_MAX_RANK];
} qmote_shape;

// The sound that a model takes. Result `i` is ready after `first_result + i * interval` samples.
typedef struct qmote_audio_info {
  // The samples in a second. There is one channel.
  uint32_t sample_rate;
  // The samples that the first result takes.
  size_t first_result;
  // The samples from one result to the next.
  size_t interval;
  // The zeros that the front end puts before a stream, where frames are centered. For the last
  // frames of a clip, add as many after its end.
  size_t padding;
} qmote_audio_info;

// Threads that share the large operators of a run. They change the speed, and never a value. Any
// number of models and instances can use the same ones. It must not be moved or copied.
//
// Libraries for targets with no operating system lack the three functions that take it.
typedef struct qmote_threads {
  uint64_t private_[1408];
} qmote_threads;

// Room for a model to keep one operator in.
typedef struct qmote_operator_slot {
  size_t private_[4];
} qmote_operator_slot;

// Success.
#define QMOTE_OK 0

// An argument is NULL.
#define QMOTE_NULL_ARGUMENT 1

// The object was not initialized, or that failed.
#define QMOTE_NOT_INITIALIZED 2

// This is not a packed qmote model.
#define QMOTE_NOT_A_MODEL 3

// The model is damaged or cut short.
#define QMOTE_DAMAGED 4

// The model needs a newer or fuller build of qmote.
#define QMOTE_UNSUPPORTED 5

// The model or the arena is not aligned.
#define QMOTE_MISALIGNED 6

// The arena is too small.
#define QMOTE_ARENA_TOO_SMALL 7

// This CPU and build have no such kernel set.
#define QMOTE_KERNELS_UNAVAILABLE 8

// The model has no such input or output.
#define QMOTE_NO_SUCH_TENSOR 9

// The tensor holds another type.
#define QMOTE_WRONG_TYPE 10

// The model does not take this shape.
#define QMOTE_WRONG_SHAPE 11

// The data is not as large as the tensor.
#define QMOTE_WRONG_SIZE 12

// An input is not set.
#define QMOTE_INPUT_MISSING 13

// An input holds a value that the model cannot process.
#define QMOTE_BAD_VALUE 14

// There are no outputs now.
#define QMOTE_NO_OUTPUTS 15

// The state is not valid until a reset.
#define QMOTE_STATE_INVALID 16

// A failure of no other kind.
#define QMOTE_FAILED 17

// The tokens do not fit into the rest of the context. The state is as it was.
#define QMOTE_CONTEXT_FULL 18

// That many threads cannot be started.
#define QMOTE_THREADS_UNAVAILABLE 19

// `float`.
#define QMOTE_F32 1

// IEEE 754 half precision, as the bits of a `uint16_t`.
#define QMOTE_F16 2

// `int8_t`.
#define QMOTE_I8 3

// `uint8_t`.
#define QMOTE_U8 4

// `int32_t`.
#define QMOTE_I32 5

// `int64_t`.
#define QMOTE_I64 6

// One byte, 0 or 1.
#define QMOTE_BOOL 7

// `int16_t`.
#define QMOTE_I16 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of the library, such as "1.2.3".
const char *qmote_version(void);

// What a status means, in static memory. `qmote_error_message` says more.
const char *qmote_status_message(qmote_status status);

// Writes the cause and the remedy of a failure as UTF-8. Like `snprintf`, it writes at most
// `size` bytes, the last of them a zero, and returns the length of the whole message.
size_t qmote_error_message(const struct qmote_error *error, char *buffer, size_t size);

// Checks the checksum and the structure of a packed file, which reads all of it once. The weights
// are used where they lie, so `bytes` must not change while the model or an instance is in use.
qmote_status qmote_model_init(struct qmote_model *model,
                              const void *bytes,
                              size_t size,
                              struct qmote_error *error);

// `qmote_model_init` for bytes that something else vouches for. It checks only the structure, in
// time that does not depend on the weights, so damage can give wrong results.
qmote_status qmote_model_init_without_checksum(struct qmote_model *model,
                                               const void *bytes,
                                               size_t size,
                                               struct qmote_error *error);

// Compares the checksum with the whole file, as `qmote_model_init` does. This is for a model that
// was loaded without that, or whose memory may have decayed since.
qmote_status qmote_model_verify(const struct qmote_model *model, struct qmote_error *error);

// Describes a model.
qmote_status qmote_model_describe(const struct qmote_model *model,
                                  struct qmote_model_info *info,
                                  struct qmote_error *error);

// Describes an input.
qmote_status qmote_model_describe_input(const struct qmote_model *model,
                                        size_t index,
                                        struct qmote_tensor_info *info,
                                        struct qmote_error *error);

// Describes an output.
qmote_status qmote_model_describe_output(const struct qmote_model *model,
                                         size_t index,
                                         struct qmote_tensor_info *info,
                                         struct qmote_error *error);

// The index of the input with this name or alias.
qmote_status qmote_model_find_input(const struct qmote_model *model,
                                    const char *name,
                                    size_t *index,
                                    struct qmote_error *error);

// The index of the output with this name or alias.
qmote_status qmote_model_find_output(const struct qmote_model *model,
                                     const char *name,
                                     size_t *index,
                                     struct qmote_error *error);

// Makes an instance with fresh state in an arena of at least the model's `arena_bytes`.
qmote_status qmote_instance_init(struct qmote_instance *instance,
                                 const struct qmote_model *model,
                                 void *arena,
                                 size_t size,
                                 struct qmote_error *error);

// Makes fresh state in a buffer of at least the model's `state_bytes`.
qmote_status qmote_state_init(struct qmote_state *state,
                              const struct qmote_model *model,
                              void *buffer,
                              size_t size,
                              struct qmote_error *error);

// Makes an instance that goes on from `state`, in a buffer of at least the model's
// `scratch_bytes`. It lasts until the state or the scratch is given to another instance.
qmote_status qmote_instance_resume(struct qmote_instance *instance,
                                   struct qmote_state *state,
                                   void *scratch,
                                   size_t size,
                                   struct qmote_error *error);

// The place for an input, in the arena, and its size in bytes. Fill all of it before the run. A
// run may overwrite its inputs, so ask for each of them before every run.
//
// `shape` may be NULL if the input's shape is fixed, and `size` if it is not wanted.
qmote_status qmote_input(struct qmote_instance *instance,
                         size_t index,
                         qmote_type element,
                         const struct qmote_shape *shape,
                         void **data,
                         size_t *size,
                         struct qmote_error *error);

// `qmote_input`, then a copy of exactly `size` bytes to that place. With any other size, the
// input is left unset.
qmote_status qmote_write_input(struct qmote_instance *instance,
                               size_t index,
                               qmote_type element,
                               const struct qmote_shape *shape,
                               const void *data,
                               size_t size,
                               struct qmote_error *error);

// Runs the model, or what `qmote_step` has left of it. If a run fails after it has begun, a model
// with state needs `qmote_reset`.
qmote_status qmote_run(struct qmote_instance *instance, struct qmote_error *error);

// Runs one operator, so that firmware can feed a watchdog or yield between two. Calling it until
// `done` is true is the same as `qmote_run`.
qmote_status qmote_step(struct qmote_instance *instance, bool *done, struct qmote_error *error);

// Restores the state that a new instance has, and abandons any unfinished run.
qmote_status qmote_reset(struct qmote_instance *instance, struct qmote_error *error);

// An output of the last run, in the arena, and its size in bytes. Outputs last until the next
// input is asked for. `size` may be NULL.
qmote_status qmote_output(const struct qmote_instance *instance,
                          size_t index,
                          qmote_type element,
                          const void **data,
                          size_t *size,
                          struct qmote_error *error);

// Copies an output of the last run, which must have exactly `size` bytes.
qmote_status qmote_read_output(const struct qmote_instance *instance,
                               size_t index,
                               qmote_type element,
                               void *data,
                               size_t size,
                               struct qmote_error *error);

// The actual shape of an output of the last run.
qmote_status qmote_output_shape(const struct qmote_instance *instance,
                                size_t index,
                                struct qmote_shape *shape,
                                struct qmote_error *error);

// Describes a model's front end. It fails if the model has none.
qmote_status qmote_model_describe_audio(const struct qmote_model *model,
                                        struct qmote_audio_info *info,
                                        struct qmote_error *error);

// Takes samples until there are enough for a result, and runs the network. It moves `*samples` on
// and lowers `*count` by what it has taken. `*ready` is true if the outputs are ready, and false
// once all samples are taken. Outputs last until the next call. `qmote_reset` starts a new stream.
qmote_status qmote_listen(struct qmote_instance *instance,
                          const int16_t **samples,
                          size_t *count,
                          bool *ready,
                          struct qmote_error *error);

// `qmote_listen` without the network. If `*ready` is true, the input holds the features, for
// `qmote_run` or `qmote_step`.
qmote_status qmote_feed(struct qmote_instance *instance,
                        const int16_t **samples,
                        size_t *count,
                        bool *ready,
                        struct qmote_error *error);

// The size of one element, or 0 if this is not a type.
size_t qmote_type_bytes(qmote_type element);

// Quantizes `count` floats for a tensor, to elements of its type. Halves round away from
// 0, as in TFLite, and NaN gives the zero point.
qmote_status qmote_quantize(const struct qmote_tensor_info *tensor,
                            const float *values,
                            void *codes,
                            size_t count,
                            struct qmote_error *error);

// Turns `count` quantized values of a tensor into the floats that they stand for.
qmote_status qmote_dequantize(const struct qmote_tensor_info *tensor,
                              const void *codes,
                              float *values,
                              size_t count,
                              struct qmote_error *error);

// The name of a kernel set that this CPU can run, in static memory. Set 0 is the best, and past
// the last one it is NULL.
const char *qmote_available_kernels(size_t index);

// Chooses the kernel set of the instances that are made from now on. The choice changes the
// speed, and never a value.
qmote_status qmote_model_set_kernels(struct qmote_model *model,
                                     const char *name,
                                     struct qmote_error *error);

// Starts `count - 1` threads: the one that calls `qmote_run` is the first. More than there are
// cores only slows a run. Unlike a run on one thread, a shared run allocates.
qmote_status qmote_threads_init(struct qmote_threads *threads,
                                size_t count,
                                struct qmote_error *error);

// Ends the threads, once they have finished their parts of any run. Models and instances that use
// them go on with one thread, for as long as `threads` itself is there. It does nothing with NULL,
// after a failed `qmote_threads_init`, or a second time.
void qmote_threads_stop(struct qmote_threads *threads);

// Chooses the threads of the instances that are made from now on, which `threads` must outlive.
// NULL stands for the calling thread alone, which is the default.
qmote_status qmote_model_set_threads(struct qmote_model *model,
                                     const struct qmote_threads *threads,
                                     struct qmote_error *error);

// `qmote_model_init` with only these operators, in the order of their numbers. `slots` has room
// for `count`, and lasts as `bytes` do.
qmote_status qmote_model_init_with_operators(struct qmote_model *model,
                                             const void *bytes,
                                             size_t size,
                                             const struct qmote_operator *const *operators,
                                             struct qmote_operator_slot *slots,
                                             size_t count,
                                             struct qmote_error *error);

// The same for bytes that are part of the program, as in the source that `qmote pack --emit c`
// writes. See `qmote_model_init_without_checksum`.
qmote_status qmote_model_init_with_operators_without_checksum(struct qmote_model *model,
                                                              const void *bytes,
                                                              size_t size,
                                                              const struct qmote_operator *const *operators,
                                                              struct qmote_operator_slot *slots,
                                                              size_t count,
                                                              struct qmote_error *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* QMOTE_H */
