PreProcess:
  transform_ops:
  - NormalizeImage: {mean: [1], std: [-1]}  # paper is 0 and ink is 1
PostProcess: {name: DBPostProcess, thresh: 0.5, box_thresh: 0.7, unclip_ratio: 1.0}
