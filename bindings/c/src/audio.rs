//! Streams of samples, for models that are packed with a front end.

use qmote::{Error, Instance};

use crate::error::report;
use crate::memory::{self, Room};
use crate::{qmote_error, qmote_instance, qmote_model, qmote_status};

/// The sound that a model takes. Result `i` is ready after `first_result + i * interval` samples.
#[repr(C)]
pub struct qmote_audio_info {
    /// The samples in a second. There is one channel.
    pub sample_rate: u32,
    /// The samples that the first result takes.
    pub first_result: usize,
    /// The samples from one result to the next.
    pub interval: usize,
    /// The zeros that the front end puts before a stream, where frames are centered. For the last
    /// frames of a clip, add as many after its end.
    pub padding: usize,
}

/// Describes a model's front end. It fails if the model has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_describe_audio(
    model: *const qmote_model,
    info: *mut qmote_audio_info,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `get` refuses a null or unfilled model. `put` writes one struct to `info`, which it
    // never reads.
    unsafe {
        report(error, || {
            let audio = qmote_model::get(model)?.audio().ok_or(Error::NoFrontEnd)?;
            let (sample_rate, first_result) = (audio.sample_rate(), audio.first_result());
            let (interval, padding) = (audio.interval(), audio.padding());
            memory::put(info, qmote_audio_info { sample_rate, first_result, interval, padding })
        })
    }
}

/// Takes samples until there are enough for a result, and runs the network. It moves `*samples` on
/// and lowers `*count` by what it has taken. `*ready` is true if the outputs are ready, and false
/// once all samples are taken. Outputs last until the next call. `qmote_reset` starts a new stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_listen(
    instance: *mut qmote_instance,
    samples: *mut *const i16,
    count: *mut usize,
    ready: *mut bool,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: the arguments are as for `qmote_feed`, and a run touches only the arena and the model.
    unsafe { take(instance, (samples, count), ready, error, Instance::listen) }
}

/// `qmote_listen` without the network. If `*ready` is true, the input holds the features, for
/// `qmote_run` or `qmote_step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_feed(
    instance: *mut qmote_instance,
    samples: *mut *const i16,
    count: *mut usize,
    ready: *mut bool,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C has `*count` samples at `*samples`, outside the arena, and uses the instance on one
    // thread at a time.
    unsafe { take(instance, (samples, count), ready, error, Instance::feed) }
}

unsafe fn take(
    instance: *mut qmote_instance,
    (samples, count): (*mut *const i16, *mut usize),
    ready: *mut bool,
    error: *mut qmote_error,
    call: fn(&mut Instance<'static>, &mut &[i16]) -> Result<bool, Error>,
) -> qmote_status {
    // SAFETY: each pointer is read or written only once it is seen not to be null, and what is left
    // of the samples lies within them.
    unsafe {
        report(error, || {
            memory::put(ready, false)?;
            let mut rest =
                memory::elements(*memory::non_null(samples)?, *memory::non_null(count)?)?;
            let (before, outcome) =
                (rest.len(), call(qmote_instance::get_mut(instance)?, &mut rest));
            (*samples, *count) = ((*samples).wrapping_add(before - rest.len()), rest.len());
            memory::put(ready, outcome?)
        })
    }
}
