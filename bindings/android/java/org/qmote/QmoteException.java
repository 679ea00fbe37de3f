package org.qmote;

/** Why a model cannot be loaded or run. The message gives the cause and the remedy. */
public final class QmoteException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. Later versions may add kinds. */
  public enum Reason {
    /** An argument is null. */
    NULL_ARGUMENT(1),
    /** This is not a packed qmote model. */
    NOT_A_MODEL(3),
    /** The model is damaged or cut short. */
    DAMAGED(4),
    /** The model needs a newer or fuller build of qmote. */
    UNSUPPORTED(5),
    /** This CPU and build have no such kernel set. */
    KERNELS_UNAVAILABLE(8),
    /** The model has no such input or output. */
    NO_SUCH_TENSOR(9),
    /** The tensor holds another type. */
    WRONG_TYPE(10),
    /** The model does not take this shape. */
    WRONG_SHAPE(11),
    /** The data is not as large as the tensor. */
    WRONG_SIZE(12),
    /** An input is not set. */
    INPUT_MISSING(13),
    /** An input holds a value that the model cannot process. */
    BAD_VALUE(14),
    /** There are no outputs now. */
    NO_OUTPUTS(15),
    /** The state is not valid until a reset. */
    STATE_INVALID(16),
    /** A failure of no other kind. */
    FAILED(17),
    /** The model or the instance is closed. */
    CLOSED(-1),
    /** Another thread is using the instance. */
    BUSY(-1),
    /** The tokens do not fit into the rest of the context. The state is as it was. */
    CONTEXT_FULL(18),
    /** That many threads cannot be started. */
    THREADS_UNAVAILABLE(19);

    /** That of the C API. */
    private final int status;

    Reason(int status) {
      this.status = status;
    }

    static Reason of(int status) {
      for (Reason reason : values()) {
        if (reason.status == status) {
          return reason;
        }
      }
      return FAILED;
    }
  }

  /** The kind of failure. */
  private final Reason reason;

  QmoteException(Reason reason, String message) {
    super(message);
    this.reason = reason;
  }

  /** The kind of failure. */
  public Reason getReason() {
    return reason;
  }

  static <T> T nonNull(T argument, String name) {
    if (argument == null) {
      throw new QmoteException(Reason.NULL_ARGUMENT, name + " is null");
    }
    return argument;
  }
}
