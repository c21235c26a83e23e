//! Grammars, schemas and typed answers. The model is random, so only the constraint shapes them.

use llama::{Error, Grammar, Model, ReplyOptions, Result, Sampler, Sampling, Tool};
use llama_testkit::vocabulary::FIRST_WORD;
use llama_testkit::{Kind, Synthetic, Token, TokenKind, vocabulary};
use serde_json::json;

use crate::support::*;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Order {
    #[schemars(length(min = 1, max = 4))]
    item: String,
    #[schemars(range(min = 1, max = 20))]
    count: u8,
    #[schemars(length(min = 1, max = 2))]
    sizes: Vec<Size>,
    #[expect(dead_code, reason = "that it parses is the test")]
    paid: Option<bool>,
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
enum Size {
    Small,
    Large,
}

#[test]
fn every_cache_extracts_a_typed_value() {
    let model = tiny();
    for (seed, cache) in (0..).zip(every_cache()) {
        let options = ReplyOptions::new().sampling(Sampling::new().seed(seed));
        let mut chat = chat(&model, 512)
            .kv_cache(cache)
            .reply_options(options)
            .build()
            .unwrap();
        let order: Order = chat.extract("Two small teas").unwrap();
        // llama.cpp lets some broken byte sequences pass as one character.
        assert!(
            order
                .item
                .replace(char::REPLACEMENT_CHARACTER, "")
                .chars()
                .count()
                <= 4,
            "{order:?}"
        );
        assert!(
            (1..=20).contains(&order.count) && (1..=2).contains(&order.sizes.len()),
            "{order:?}"
        );
    }
}

#[test]
fn an_extraction_that_is_cut_short_returns_its_text() {
    let mut chat = chat(&tiny(), 128)
        .reply_options(ReplyOptions::new().max_tokens(3))
        .build()
        .unwrap();
    let Err(Error::Output { reason, text }) = chat.extract::<Order>("Tea") else {
        panic!("not cut short")
    };
    assert!(reason.contains("cut short") && text.starts_with('{'));
}

#[test]
fn a_grammar_holds_under_every_seed() {
    let mut chat = chat(&tiny(), 128).build().unwrap();
    let grammar =
        Grammar::gbnf("# A verdict.\r\nroot ::= (\"yes\" | \"no\") [0-9]{2}\r\n").unwrap();
    for seed in 0..10 {
        chat.clear();
        let options = ReplyOptions::new()
            .grammar(grammar.clone())
            .sampling(Sampling::new().seed(seed));
        let text = chat
            .send_with("?", &options)
            .unwrap()
            .finish()
            .unwrap()
            .text;
        let (word, digits) = text.split_at(text.len() - 2);
        assert!(
            ["yes", "no"].contains(&word) && digits.parse::<u8>().is_ok(),
            "{text}"
        );
    }
}

#[test]
fn mistakes_in_grammars_schemas_and_tools_are_named() {
    for (grammar, cause) in [
        ("", "`root` is not defined"),
        ("root ::= other", "`other` is not defined"),
        ("root ::= \"a\"\nx = 1", "line 2"),
        ("root ::= \"a", "expected `\"`"),
        ("root ::= \"a\"? root", "left-recursive"),
        ("root ::= \"a\"{3,2}", "above the maximum"),
    ] {
        assert_refused(Grammar::gbnf(grammar), cause);
    }
    assert_refused(Grammar::json_schema(&json!(3)), "must be an object");
    assert_refused(Grammar::json_schema(&json!({"type": "text"})), "text");
    assert_refused(
        Grammar::json_schema(&json!({"$ref": "#/$defs/none"})),
        "none",
    );
    assert_refused(Tool::new::<Order>("two words", ""), "name");
    assert_refused(Tool::new::<u8>("number", ""), "struct");
}

/// Whether the grammar allows this answer.
fn follow(model: &Model, grammar: &Grammar, text: &str) -> Result<()> {
    let mut sampler = Sampler::new(model, &Sampling::greedy())?.constrain(grammar)?;
    let tokens = model.tokenizer().encode(text)?.into_iter();
    tokens
        .chain(model.tokenizer().eos())
        .try_for_each(|token| sampler.accept(token))
}

#[test]
fn a_recursive_type_has_a_grammar() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Chain {
        next: Option<Box<Chain>>,
    }
    let text = r#"{"next": {"next": null}}"#;
    follow(&tiny(), &Grammar::of::<Chain>().unwrap(), text).unwrap();
    assert!(serde_json::from_str::<Chain>(text).unwrap().next.is_some());
}

#[test]
fn the_variant_of_a_tagged_enum_keeps_its_tag() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "action")]
    enum Action {
        Buy(Order),
    }
    let options = ReplyOptions::new().sampling(Sampling::new().seed(1));
    let mut chat = chat(&tiny(), 512).reply_options(options).build().unwrap();
    let Action::Buy(order) = chat.extract("Tea").unwrap();
    assert!((1..=20).contains(&order.count));
}

#[test]
fn wrapped_references_and_huge_bounds_keep_their_meaning() {
    let model = tiny();
    let wrapped = json!({"allOf": [{"$ref": "#/$defs/n"}], "$defs": {"n": {"type": "integer"}}});
    for (schema, allowed, forbidden) in [
        (wrapped, "7", "{}"),
        (
            json!({"type": "integer", "minimum": 0, "maximum": u64::MAX}),
            "1234",
            "-1",
        ),
        (
            json!({"type": "integer", "minimum": -1e30, "maximum": 5}),
            "-1234",
            "6",
        ),
        (
            json!({"type": ["integer", "null"], "exclusiveMaximum": f64::MAX}),
            "1234",
            "0.5",
        ),
    ] {
        let grammar = Grammar::json_schema(&schema).unwrap();
        follow(&model, &grammar, allowed).unwrap();
        assert_refused(follow(&model, &grammar, forbidden), "does not allow");
    }
    for empty in [
        json!({"type": "integer", "minimum": 100, "maximum": 1}),
        json!({"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 2}),
        json!({"type": "integer", "minimum": 1e30}),
    ] {
        assert_refused(Grammar::json_schema(&empty), "no 64-bit integer");
    }
}

#[test]
fn a_pattern_holds_for_the_string_and_not_for_its_json() {
    let model = tiny();
    for (pattern, allowed, forbidden) in [
        (r"^\d{3}-\d{2}$", r#""123-45""#, r#""12a-45""#),
        (r"^[\w-.]+@\S+$", r#""a-b.c_@é""#, r#""a@b c""#),
        (r"^.+$", r#""a b""#, r#""a"b""#),
        (r"^[ -~]*$", r#""a b~""#, r#""a\q""#),
        (r"^[^-a\s]+?$", r#""bc""#, r#""""#),
        (r"^(?:é+|a\.?)\/$", r#""éé/""#, r#""/""#),
        (r#"^"a\\\n$"#, r#""\"a\\\n""#, r#"""a"#),
    ] {
        let grammar = Grammar::json_schema(&json!({"pattern": pattern})).unwrap();
        follow(&model, &grammar, allowed).expect(pattern);
        assert_refused(follow(&model, &grammar, forbidden), "does not allow");
    }
}

#[test]
fn whatever_a_random_pattern_allows_is_a_json_string() {
    let parts = [
        ".", "a", "é", "\"", r"\\", r"\W", r"\s", r"\n", "[^a]", "[\0-z]", r"[\t-z]", "(a|.)",
    ];
    let (model, mut random) = (tiny(), fastrand::Rng::with_seed(1));
    let mut context = model.context(&options(64)).unwrap();
    for seed in 0..100 {
        let part = |_| {
            let repeat = random.choice(["", "?", "{2}", "{0,3}?"]).unwrap();
            random.choice(parts).unwrap().to_owned() + repeat
        };
        let pattern = format!("^{}$", (0..3).map(part).collect::<String>());
        let grammar = Grammar::json_schema(&json!({"pattern": pattern})).unwrap();
        let sampling = Sampling::new().temperature(100.0).top_k(0).seed(seed);
        let options = ReplyOptions::new().sampling(sampling).grammar(grammar);
        let reply = context.generate(0, &[9], &options).unwrap();
        let text = reply.finish().unwrap().text;
        assert!(
            serde_json::from_str::<String>(&text).is_ok(),
            "{pattern:?}: {text:?}"
        );
    }
}

#[test]
fn readings_that_multiply_with_the_answer_are_an_error() {
    let model = tiny();
    let arithmetic = |sum: &str| {
        let term = r#"term ::= [0-9] | "(" root ")""#;
        Grammar::gbnf(&format!("root ::= {sum}\n{term}")).unwrap()
    };
    let text = format!("{}1+2{}", "(".repeat(40), ")".repeat(40));
    let ambiguous = arithmetic(r#"term "+" root | term"#);
    follow(&model, &ambiguous, "((1+2))").unwrap();
    assert_refused(follow(&model, &ambiguous, &text), "too ambiguous");
    follow(&model, &arithmetic(r#"term ("+" root)?"#), &text).unwrap();

    let node = |last: &str| {
        let properties = json!({"left": {"$ref": "#"}, last: {"type": "null"}});
        json!({"properties": properties, "required": ["left", last]})
    };
    let tree = Grammar::json_schema(&json!({"anyOf": [node("a"), node("b"), {"type": "null"}]}));
    let text = r#"{"left":"#.repeat(40);
    assert_refused(follow(&model, &tree.unwrap(), &text), "too ambiguous");
}

/// To rule a token out, llama.cpp tries every way to split it between the two repeats.
#[test]
fn readings_that_multiply_within_one_token_are_an_error() {
    let file = Synthetic::new(Kind::Llama).edited_file(|header| {
        let mut tokens = vocabulary::tokens(320);
        tokens[FIRST_WORD as usize] = Token::new("-".repeat(60) + ".", TokenKind::Normal);
        header.set_tokens(&tokens);
    });
    let model = Model::open(file).unwrap();
    let grammar = Grammar::gbnf(r#"root ::= ([a-z-]+ " "?)+"#).unwrap();
    let sampler = Sampler::new(&model, &Sampling::new().top_k(0)).unwrap();
    let mut sampler = sampler.constrain(&grammar).unwrap();
    assert_refused(sampler.sample(&[0.0; 320]), "too ambiguous");
    assert!(matches!(sampler.accept(9), Err(Error::Poisoned(_))));
}

#[test]
fn thousands_of_choices_are_not_ambiguous() {
    let choices: Vec<_> = (0..5000).map(|number| format!("item {number}")).collect();
    let grammar = Grammar::json_schema(&json!({"items": {"enum": choices}})).unwrap();
    follow(&tiny(), &grammar, r#"["item 4999"]"#).unwrap();
}
