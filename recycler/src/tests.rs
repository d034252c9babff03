use std::sync::mpsc;
use std::thread;

use super::*;

#[global_allocator]
static ALLOCATOR: Recycler = Recycler;

fn spare_bytes() -> usize {
    let total = Cell::new(0);
    for_each_shelf(|size, shelf| {
        // SAFETY: each spare starts with the address of the next.
        let next = |block: &NonNull<u8>| NonNull::new(unsafe { block.cast().read() });
        total.set(total.get() + size.bytes() * std::iter::successors(NonNull::new(shelf.first.get()), next).count());
    });
    total.get()
}

#[test]
fn each_request_gets_the_smallest_size_that_holds_it() {
    for bytes in 1..=LARGEST {
        let size = Size::holding(Layout::from_size_align(bytes, 1).unwrap()).unwrap();
        assert!(size.0 < Size::COUNT && size.bytes() >= bytes, "{bytes}");
        assert!(size.0 == 0 || Size(size.0 - 1).bytes() < bytes && size.bytes() * 4 <= bytes * 5, "{bytes}");
    }
    for (bytes, alignment) in [(LARGEST + 1, 1), (64, 32)] {
        assert!(Size::holding(Layout::from_size_align(bytes, alignment).unwrap()).is_none());
    }
}

#[test]
fn a_thread_keeps_nothing_until_it_asks_and_then_under_two_mebibytes() {
    let churn = || drop(Vec::from_iter((0..Size::COUNT * 200).map(|at| vec![1u8; Size(at / 200).bytes()])));
    let kept = thread::spawn(move || {
        churn();
        let before = spare_bytes();
        keep_spares();
        churn();
        (before, spare_bytes())
    });
    let (before, after) = kept.join().unwrap();
    assert!(before == 0 && (1 << 20..2 << 20).contains(&after), "{before} {after}");
}

#[test]
fn a_thread_that_ends_gives_its_spares_back() {
    struct Last(mpsc::Sender<usize>);
    impl Drop for Last {
        fn drop(&mut self) {
            drop(vec![1u8; 100]);
            self.0.send(spare_bytes()).unwrap();
        }
    }
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });
    let (sender, left) = mpsc::channel();
    thread::spawn(|| {
        // Destructors run in the reverse order of first use.
        LAST.set(Some(Last(sender)));
        keep_spares();
        drop(vec![1u8; 5000]);
        assert!(spare_bytes() >= 5000);
    })
    .join()
    .unwrap();
    assert_eq!(left.recv(), Ok(0));
}

#[test]
fn contents_survive_every_change_of_size_and_of_thread() {
    keep_spares();
    let mut bytes = Vec::new();
    for length in (0..40).chain((0..40).rev()).map(|step| 1.37f64.powi(step) as usize) {
        drop(vec![0xffu8; length]);
        assert!(vec![0u8; length].iter().all(|&byte| byte == 0));
        bytes.truncate(length);
        bytes.extend((bytes.len()..length).map(|at| at as u8));
        bytes = thread::spawn(move || bytes).join().unwrap();
        bytes.shrink_to_fit();
        assert!(bytes.iter().enumerate().all(|(at, &byte)| byte == at as u8));
    }
}
