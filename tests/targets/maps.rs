// Keeps hash maps of several sizes, each by a pointer to its control bytes.
use std::collections::{HashMap, HashSet};

fn main() {
    let maps: Vec<HashMap<String, Vec<u8>>> = [1, 5, 100, 30000]
        .iter()
        .map(|&count| (0..count).map(|i| (format!("user:{i}"), vec![7; 50])).collect())
        .collect();
    let small: HashSet<u8> = [1, 2].into();
    println!("{{}}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    println!("{} {}", maps.len(), small.len());
}
