struct NoDerive;

#[actors_core::handlers]
impl NoDerive {
    fn get(&self) {}
}

fn main() {}
