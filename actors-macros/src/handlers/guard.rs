//! The compile-time check for blocking calls, which it recognises by name.

use super::{markers::Marker, model::Method};
use crate::errors::Errors;
use proc_macro2::Ident;
use quote::ToTokens;
use syn::{
    Expr, ExprAsync, ExprAwait, ExprCall, ExprClosure, ExprMethodCall, Item, Macro, Token,
    parse::ParseStream,
    visit::{self, Visit},
};

/// Macros that evaluate their arguments on the spot. Any other might move them to another thread.
pub(super) const EAGER_MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "error",
    "format",
    "format_args",
    "info",
    "matches",
    "panic",
    "print",
    "println",
    "trace",
    "unreachable",
    "vec",
    "warn",
    "write",
    "writeln",
];

/// Macros that await their arguments on the spot.
const AWAITING_MACROS: &[&str] = &["join", "try_join"];

pub(super) fn check(method: &Method<'_>, errors: &mut Errors) {
    if !method.markers.has(Marker::Blocking) && !method.markers.has(Marker::AllowBlocking) {
        let is_async = method.item.sig.asyncness.is_some();
        Guard { is_async, errors }.visit_block(&method.item.block);
    }
}

struct Guard<'a> {
    is_async: bool,
    errors: &'a mut Errors,
}

impl Guard<'_> {
    fn refuse(&mut self, call: impl ToTokens, name: &str, instead: &str) {
        let fix = if self.is_async {
            format!("{instead}, or make the method sync and mark it `#[blocking]`")
        } else {
            format!("mark the method `#[blocking]`, or make it async and {instead}")
        };
        let message = format!(
            "`{name}` blocks a thread that other actors share; {fix} \
             (`#[allow_blocking]` turns this check off)"
        );
        self.errors.at(call, message);
    }

    fn check_name(&mut self, call: impl ToTokens, name: &Ident) {
        let name = name.to_string();
        let instead = match name.as_str() {
            "block_on" => "`.await` the future",
            "blocking_ask" => "`.await` the call",
            "blocking_tell" => "write `.tell().await`",
            _ => return,
        };
        self.refuse(call, &name, instead);
    }

    /// A call whose result is awaited is async, whatever its name; and an async block runs here.
    fn visit_awaited(&mut self, future: &Expr) {
        match future {
            Expr::Async(future) => self.visit_block(&future.block),
            Expr::Paren(inner) => self.visit_awaited(&inner.expr),
            Expr::Group(inner) => self.visit_awaited(&inner.expr),
            Expr::Call(call) => visit::visit_expr_call(self, call),
            Expr::MethodCall(call) => visit::visit_expr_method_call(self, call),
            other => self.visit_expr(other),
        }
    }
}

impl Visit<'_> for Guard<'_> {
    fn visit_expr_call(&mut self, call: &ExprCall) {
        if let Expr::Path(function) = &*call.func {
            let names: Vec<_> = function.path.segments.iter().map(|part| &part.ident).collect();
            match names[..] {
                [.., module, name] if module == "thread" && name == "sleep" => {
                    self.refuse(function, "thread::sleep", "write `tokio::time::sleep(..).await`");
                }
                [.., name] => self.check_name(function, name),
                [] => {}
            }
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        self.check_name(&call.method, &call.method);
    }

    fn visit_expr_await(&mut self, awaited: &ExprAwait) {
        self.visit_awaited(&awaited.base);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let Some(last) = call.path.segments.last() else { return };
        let is_one_of = |names: &[&str]| names.iter().any(|name| last.ident == name);
        if is_one_of(EAGER_MACROS) {
            leading_expressions(call).iter().for_each(|argument| self.visit_expr(argument));
        } else if is_one_of(AWAITING_MACROS) {
            leading_expressions(call).iter().for_each(|argument| self.visit_awaited(argument));
        }
    }

    // These may run later, on any thread.
    fn visit_expr_closure(&mut self, _: &ExprClosure) {}
    fn visit_expr_async(&mut self, _: &ExprAsync) {}
    fn visit_item(&mut self, _: &Item) {}
}

/// A macro's arguments, up to the first that is not an expression.
fn leading_expressions(call: &Macro) -> Vec<Expr> {
    let mut arguments = Vec::new();
    // The error only marks where the macro's own syntax begins.
    let _ = call.parse_body_with(|input: ParseStream<'_>| {
        while !input.is_empty() {
            arguments.push(input.parse()?);
            if input.parse::<Option<Token![;]>>()?.is_none() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    });
    arguments
}
