//! A binary heap in a slice. Equal items leave it in the order of C++'s `std::priority_queue`.

pub struct Heap<'a, T, L> {
    items: &'a mut [T],
    length: usize,
    /// Whether the first item leaves after the second.
    is_less: L,
}

impl<'a, T: Copy, L: Fn(&T, &T) -> bool> Heap<'a, T, L> {
    pub fn new(items: &'a mut [T], is_less: L) -> Self {
        Self { items, length: 0, is_less }
    }

    pub fn top(&self) -> Option<T> {
        self.items.get(..self.length)?.first().copied()
    }

    /// Adds an item, if there is room.
    #[inline]
    pub fn push(&mut self, item: T) {
        if self.length < self.items.len() {
            self.length += 1;
            self.rise(self.length - 1, item);
        }
    }

    /// Takes the top item, which is also left just past those that remain.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let top = self.top()?;
        self.length -= 1;
        let last = core::mem::replace(self.items.get_mut(self.length)?, top);
        self.replace_top(last);
        Some(top)
    }

    /// The hole sinks to a leaf, and the item rises from there.
    #[inline]
    pub fn replace_top(&mut self, item: T) {
        let (items, mut hole) = (self.items.get_mut(..self.length).unwrap_or_default(), 0);
        while let Some(&left) = items.get(2 * hole + 1) {
            let right = items.get(2 * hole + 2).copied().filter(|it| !(self.is_less)(it, &left));
            if let Some(place) = items.get_mut(hole) {
                *place = right.unwrap_or(left);
            }
            hole = 2 * hole + 1 + usize::from(right.is_some());
        }
        self.rise(hole, item);
    }

    #[inline]
    fn rise(&mut self, mut hole: usize, item: T) {
        let items = self.items.get_mut(..self.length).unwrap_or_default();
        while hole < items.len() {
            let above = hole.saturating_sub(1) / 2;
            let parent =
                items.get(above).copied().filter(|it| hole > 0 && (self.is_less)(it, &item));
            items[hole] = parent.unwrap_or(item);
            hole = if parent.is_some() { above } else { usize::MAX };
        }
    }
}
