;; Writes `count` consecutive 64-bit IDs from byte `at` on, two with each vector store.
;; The loop carries four pairs and adds one step to each. With a constant for each store, Node 24 builds them all anew
;; on every pass, and is a third slower.
(module
  (import "ring" "memory" (memory 1 65536 shared))
  (func (export "writeRun") (param $at i32) (param $count i32) (param $first i64)
    (local $a v128) (local $b v128) (local $c v128) (local $d v128) (local $step v128)
    (local.set $a (i64x2.add (i64x2.splat (local.get $first)) (v128.const i64x2 0 1)))
    (local.set $b (i64x2.add (local.get $a) (v128.const i64x2 2 2)))
    (local.set $c (i64x2.add (local.get $a) (v128.const i64x2 4 4)))
    (local.set $d (i64x2.add (local.get $a) (v128.const i64x2 6 6)))
    (local.set $step (v128.const i64x2 8 8))
    (block $tail
      (loop $eights
        (br_if $tail (i32.lt_u (local.get $count) (i32.const 8)))
        (v128.store (local.get $at) (local.get $a))
        (v128.store offset=16 (local.get $at) (local.get $b))
        (v128.store offset=32 (local.get $at) (local.get $c))
        (v128.store offset=48 (local.get $at) (local.get $d))
        (local.set $a (i64x2.add (local.get $a) (local.get $step)))
        (local.set $b (i64x2.add (local.get $b) (local.get $step)))
        (local.set $c (i64x2.add (local.get $c) (local.get $step)))
        (local.set $d (i64x2.add (local.get $d) (local.get $step)))
        (local.set $at (i32.add (local.get $at) (i32.const 64)))
        (local.set $count (i32.sub (local.get $count) (i32.const 8)))
        (br $eights)))
    (local.set $first (i64x2.extract_lane 0 (local.get $a)))
    (block $done
      (loop $ones
        (br_if $done (i32.eqz (local.get $count)))
        (i64.store (local.get $at) (local.get $first))
        (local.set $first (i64.add (local.get $first) (i64.const 1)))
        (local.set $at (i32.add (local.get $at) (i32.const 8)))
        (local.set $count (i32.sub (local.get $count) (i32.const 1)))
        (br $ones)))))
