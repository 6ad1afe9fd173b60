"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             41.2     28.3       72     71.5
walk_column          1.12     1.27      2.9     2.89
walk_set_column      6.83     8.97        9     9.03
walk_tree           0.377     0.21     0.35    0.354
walk_outputs        0.134   0.0717     0.14    0.139  + where the model has several
walk_number         0.561    0.781     0.49    0.491  + for each number of a vector leaf after the first
step                 0.69     0.73      0.6    0.605
uneven_step          0.52    0.504     0.52    0.518  + where trees differ in depth
set_step            0.544    0.563     0.55    0.551  + where they hold sets
far_step             0.14    0.125     0.18    0.181  + for each doubling of the nodes beyond the cache
farthest_step       0.941    0.873      0.8    0.798  + the same, beyond the last cache
walk_block          0.446    0.301     0.24    0.237  + once a call
late_level           15.8     6.81       28     27.6  below where most rows end, once a call

# The scan, for one row
scan_row             2.26     3.87      3.9       10
scan_search           2.3     2.47      4.9        3
scan_tree           0.362    0.339     0.34      0.2
scan_outputs       0.0191   0.0449    0.045      0.4  + for each number, if outputs are several
scan_descent         2.46     3.47      3.5      1.6  + if any tree is larger than its crown
lone_tree           0.815     0.71     0.71      0.3  + for a row that is scanned alone
lone_descent         15.7     14.1       14        8  + for such a row, in a tree larger than its crown
slot                0.402    0.063    0.063      0.4
slot_piece          0.109    0.215     0.21     0.15  + for each piece of the table of ranks
slot_flip          0.0722   0.0928    0.093     0.05  + for each column that has masks, and for having any
lone_slot           0.103    0.067    0.067     0.15  + for a row that is scanned alone
waited_slot          0.47    0.407        1        1  + for such a row, in the first of each four groups
perfect_slot        0.196    0.232     0.23     0.26
scan_level          0.541     2.37      2.4        2  of a group of perfect trees
far_line           0.0472    0.025    0.025      0.1  for a lone row, by doublings beyond the first cache
scan_step           0.399    0.471     0.47      1.2  below a crown
far_scan_step        1.23    0.938     0.94      0.3  + for each doubling of the nodes beyond the cache

# The sweep, for a block
page                 59.4     81.2      150      152
plane                0.81     1.94        1     1.01
far_plane           0.815     0.72     0.31    0.307  + for each doubling of the planes beyond the cache
term                0.189    0.434     0.69    0.686
stepped_node        0.687    0.878        2     1.96
perfect_node        0.305    0.508      1.2     1.16
far_node           0.0479     0.09     0.34    0.335  + for either, as for planes
sweep_tree           6.21     9.71       18     17.7
cold_step             160      143       83     82.9  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.222    0.433     0.63    0.626
sweep_output        0.704    0.727     0.76    0.757
rank               0.0993    0.179     0.36     1.04  in one page
rank_level         0.0235   0.0124    0.025    0.346
shuffled_byte     0.00491  0.00955    0.019     0.04  of a leaf
shuffled_piece     0.0023  0.00716   0.0072    0.005  + for each piece of its table
loaded_number        0.17    0.199     0.17    0.172
vector_byte        0.0214   0.0225    0.024   0.0239  of a leaf that is added whole, in the scan too
wide_number         0.274    0.176     0.21    0.209  where codes take two bytes
descent              2.44     2.49        2     2.03  for each tree that is larger than its crown
descent_step         1.22     1.05      1.4     1.36

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block        0.76    0.559     0.32    0.321
half_block          0.785    0.578     0.52     0.52
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
