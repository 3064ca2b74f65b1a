<qgis version="3.28" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" label="maize" color="#f6db9e" alpha="255" />
        <paletteEntry value="2" label="water" color="#bfe2f7" alpha="255" />
        <paletteEntry value="3" label="wheat" color="#9edaca" alpha="255" />
        <paletteEntry value="4" label="maize to water" color="#d7191c" alpha="255" />
        <paletteEntry value="5" label="water to wheat" color="#0050c8" alpha="255" />
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>