//! Answers a question with a chat model of the SmolLM2 or Qwen family, and prints each token as it comes.
//!
//! `text-generation MODEL.qmote tokenizer.json QUESTION`

use std::io::Write;
use std::time::Instant;

use qmote_compiler::Session;
use tokenizers::{Result, Tokenizer};

const END_OF_TURN: &str = "<|im_end|>";
const LONGEST_ANSWER: usize = 256;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, tokenizer, question] = &arguments[..] else {
        return Err("usage: text-generation MODEL.qmote tokenizer.json QUESTION".into());
    };
    let (mut session, tokenizer) = (Session::open(model)?, Tokenizer::from_file(tokenizer)?);
    let capacity = session.model().context().ok_or("pack the model with --context")?;
    let end = tokenizer.token_to_id(END_OF_TURN).ok_or("the tokenizer has no <|im_end|>")?;

    let chat = format!(
        "<|im_start|>system\nYou are a helpful assistant.{END_OF_TURN}\n\
         <|im_start|>user\n{question}{END_OF_TURN}\n<|im_start|>assistant\n"
    );
    let prompt = tokenizer.encode(chat, false)?;
    let start = Instant::now();
    let mut token = next_token(&mut session, prompt.get_ids())?;
    let reading = start.elapsed();

    // A token can be a part of a character, so a stream holds it back until that is whole.
    let (mut stream, mut count) = (tokenizer.decode_stream(true), 0);
    while token != end && count < LONGEST_ANSWER.min(capacity - prompt.len()) {
        print!("{}", stream.step(token)?.unwrap_or_default());
        std::io::stdout().flush()?;
        token = next_token(&mut session, &[token])?;
        count += 1;
    }
    let rate = |tokens: usize, time: std::time::Duration| tokens as f64 / time.as_secs_f64();
    println!(
        "\n\nRead {} tokens at {:.0} a second, and wrote {count} at {:.0} tokens per second.",
        prompt.len(),
        rate(prompt.len(), reading),
        rate(count, start.elapsed() - reading),
    );
    Ok(())
}

/// Adds tokens to the context, and gives the likeliest one to follow.
fn next_token(session: &mut Session, tokens: &[u32]) -> Result<u32> {
    let ids = session.input_shaped::<i64>(0, &[1, tokens.len()])?;
    ids.iter_mut().zip(tokens).for_each(|(id, &token)| *id = token.into());
    let logits: &[f32] = session.run()?.output(0)?;
    let best = logits.iter().zip(0..).max_by(|a, b| a.0.total_cmp(b.0));
    Ok(best.ok_or("the model gives no logits")?.1)
}
