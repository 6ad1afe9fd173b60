"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             43.1     39.1       72     75.1
walk_column          1.02     1.46      2.9      2.8
walk_set_column      6.63     8.38        9     8.94
walk_tree           0.428     0.28     0.35    0.302
walk_outputs         0.11   0.0632     0.14    0.112  + where the model has several
walk_number         0.678    0.621     0.49    0.586  + for each number of a vector leaf after the first
step                0.646    0.594      0.6    0.624
uneven_step         0.422    0.478     0.52    0.403  + where trees differ in depth
set_step             0.58    0.653     0.55    0.602  + where they hold sets
far_step            0.206    0.239     0.18    0.317  + for each doubling of the nodes beyond the cache
farthest_step        1.52    0.987      0.8     1.43  + the same, beyond the last cache
walk_block          0.478    0.382     0.24    0.384  + once a call
late_level           21.5     16.5       28     31.4  below where most rows end, once a call

# The scan, for one row
scan_row             2.09     3.38      3.9       10
scan_search          1.97     1.95      4.9        3
scan_tree           0.376    0.362     0.34      0.2
scan_outputs       0.0131   0.0359    0.045      0.4  + for each number, if outputs are several
scan_descent         2.93        5      3.5      1.6  + if any tree is larger than its crown
lone_tree           0.923      0.7     0.71      0.3  + for a row that is scanned alone
lone_descent         13.4     12.2       14        8  + for such a row, in a tree larger than its crown
slot                 0.41    0.068    0.063      0.4
slot_piece          0.109    0.216     0.21     0.15  + for each piece of the table of ranks
slot_flip          0.0634   0.0613    0.093     0.05  + for each column that has masks, and for having any
lone_slot          0.0659   0.0529    0.067     0.15  + for a row that is scanned alone
waited_slot         0.305    0.287        1        1  + for such a row, in the first of each four groups
perfect_slot        0.184    0.207     0.23     0.26
scan_level          0.419     2.37      2.4        2  of a group of perfect trees
far_line           0.0528   0.0347    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step           0.332    0.574     0.47      1.2  below a crown
far_scan_step        1.42     1.09     0.94      0.3  + for each doubling of the nodes beyond the cache

# The sweep, for a block
page                 61.6     81.3      150      150
plane               0.659     1.97        1     1.01
far_plane            1.02     1.21     0.31    0.446  + for each doubling of the planes beyond the cache
term                0.172    0.388     0.69     0.59
stepped_node        0.707    0.794        2     1.86
perfect_node         0.32    0.488      1.2      1.2
far_node           0.0379   0.0713     0.34    0.543  + for either, as for planes
sweep_tree           6.26     9.17       18     17.1
cold_step             231      126       83      209  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.199    0.386     0.63    0.545
sweep_output        0.614    0.666     0.76    0.652
rank                0.102    0.179     0.36    0.999  in one page
rank_level         0.0202   0.0107    0.025    0.357
shuffled_byte     0.00522  0.00794    0.019     0.04  of a leaf
shuffled_piece    0.00204  0.00803   0.0072    0.005  + for each piece of its table
loaded_number        0.17    0.189     0.17    0.196
vector_byte        0.0206   0.0153    0.024   0.0257  of a leaf that is added whole, in the scan too
wide_number         0.223    0.186     0.21    0.175  where codes take two bytes
descent              3.24     2.11        2     2.97  for each tree that is larger than its crown
descent_step        0.974     1.11      1.4     1.17

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block       0.757    0.597     0.32    0.314
half_block          0.786    0.586     0.52    0.556
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
