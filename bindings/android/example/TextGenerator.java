package com.example.text;

import java.nio.FloatBuffer;
import org.qmote.Instance;

/** Continues a text, with a decoder that was packed with --context. */
public final class TextGenerator {
  private final Instance instance;

  public TextGenerator(Instance instance) {
    this.instance = instance;
  }

  /** Adds tokens to the context, and gives the likeliest one to follow. */
  public long next(long... tokens) {
    instance.input(0).setShape(1, tokens.length).set(tokens);
    instance.run();
    FloatBuffer logits = instance.output(0).floatBuffer();
    int best = 0;
    for (int token = 1; token < logits.limit(); token++) {
      best = logits.get(token) > logits.get(best) ? token : best;
    }
    return best;
  }
}
