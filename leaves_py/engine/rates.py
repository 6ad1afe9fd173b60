"""What one of each thing costs, in nanoseconds. `python -m bench.fit_costs` refits the numbers.

A "+" marks a rate that is paid on top of the last one without it. NEON's rates are estimates.
"""

from types import SimpleNamespace

TABLE = """
rate               avx512     avx2     neon portable

# The walk, for one row
walk_row             26.1     24.2       20     19.8
walk_column          1.18     1.33      2.7     2.68
walk_set_column       6.9     9.54      9.3     9.26
walk_tree           0.797    0.366     0.75    0.754
walk_outputs        0.182   0.0897     0.15    0.152  + where the model has several
walk_number         0.744    0.573     0.54     0.54  + for each number of a vector leaf after the first
step                0.569    0.643      0.6    0.598
uneven_step          0.65    0.691     0.51    0.509  + where trees differ in depth
set_step             0.83    0.578     0.56    0.555  + where they hold sets
far_step            0.253    0.336    0.085   0.0854  + for each doubling of the nodes beyond the cache
farthest_step        1.34     1.25     0.95    0.946  + the same, beyond the last cache
walk_block          0.539    0.377      0.2    0.195  + once a call

# The scan, for one row
scan_row             3.29     4.68      4.7       10
scan_search          2.21     2.35      4.7        3
scan_tree           0.344     0.42     0.42      0.2
scan_outputs       0.0791    0.106     0.11      0.4  + for each number, if outputs are several
scan_descent          2.1      9.8      9.8      1.6  + if any tree is larger than its crown
lone_tree            1.08     1.03        1      0.3  + for a row that is scanned alone
slot                0.363   0.0554    0.055      0.4
slot_piece          0.157      0.2      0.2     0.15  + for each piece of the table of ranks
slot_flip          0.0731   0.0728    0.073     0.05  + for each column that has masks, and for having any
lone_slot           0.329    0.126     0.13     0.15  + for a row that is scanned alone
perfect_slot        0.178    0.276     0.28     0.26
scan_level           1.24     1.64      1.6        2  of a group of perfect trees
far_line           0.0614   0.0501     0.05      0.1  for a lone row, by doublings beyond the first cache
scan_step            1.55     1.18      1.2      1.2  below a crown
far_scan_step        1.25     1.47      1.5      0.3  + for each doubling of the nodes beyond the cache

# The sweep, for a block
page                 60.8     72.7      150      151
plane               0.676     2.25      1.4     1.42
far_plane           0.768    0.757     0.33    0.328  + for each doubling of the planes beyond the cache
term                0.195     0.46     0.67    0.672
stepped_node        0.727    0.897      1.7     1.67
perfect_node        0.346    0.474      1.1     1.13
far_node            0.102     0.13     0.34    0.338  + for either, as for planes
sweep_tree           7.61     14.4       20     19.6
cold_step             236      299       71     71.2  below a crown, by doublings beyond the last cache

# The sweep, for one row
sweep_row           0.296    0.582      0.7      0.7
sweep_output        0.738    0.681     0.97    0.975
rank                0.101    0.158     0.32     1.03  in one page
rank_level          0.028   0.0205    0.041     0.32
shuffled_byte     0.00539  0.00928    0.019     0.04  of a leaf
shuffled_piece    0.00196  0.00833   0.0083    0.005  + for each piece of its table
loaded_number        0.17    0.193     0.17    0.166
vector_byte        0.0198   0.0161    0.024   0.0241  of a leaf that is added whole, in the scan too
wide_number         0.281    0.221     0.26    0.263  where codes take two bytes
descent              2.43     3.67      1.9     1.91  for each tree that is larger than its crown
descent_step         1.39    0.837      1.2     1.25

# The sweep: not times, but what a block with narrow planes costs beside a full one
quarter_block       0.724    0.566      0.3    0.304
half_block          0.785    0.586     0.53    0.534
"""

_NAMES, *_LINES = (line.split() for line in TABLE.splitlines() if line[:1].isalpha())
RATES = {
    name: SimpleNamespace(**{line[0]: float(line[column]) for line in _LINES})
    for column, name in enumerate(_NAMES[1:], 1)
}
